"""Exports the models of mindspore_cases.py with MindSpore as the reference, or records them for the tests.

python scripts/check_mindspore.py [PATTERN]             each case with a fixed batch, a dynamic one, and from a file
python scripts/check_mindspore.py --record [PATTERN]    writes tests/mindspore_ops/recorded/
"""

import argparse
import lzma
import re
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore_cases import CASES, values

import onnxport
from onnxport.exporters.mindspore import loading
from onnxport.registry import USER_RULES
from onnxport.signature import trees

RECORDED = Path(__file__).parent.parent / "tests" / "mindspore_ops" / "recorded"
BATCHES = (1, 3)
DIFFER_WHEN_EAGER = {"in_place"}
"""In a saved graph `x += y` writes to `x`. Run eagerly on a CPU, it makes a new tensor."""


def save(model, inputs, folder):
    """As a .mindir file with a dynamic batch."""
    symbolic = [ms.Tensor(shape=[None, *x.shape[1:]], dtype=ms.Tensor(x).dtype) for x in inputs]
    ms.export(model, *symbolic, file_name=f"{folder}/model", file_format="MINDIR")
    return Path(folder, "model.mindir")


def record(name, folder):
    build, inputs_for = CASES[name]
    model, arrays = build(), {}
    path = save(model, inputs_for(1), folder)
    saved = loading.Saved(path)
    for batch in BATCHES:
        inputs = inputs_for(batch)
        result = saved.invoke(None, inputs) if name in DIFFER_WHEN_EAGER else model(*map(ms.Tensor, inputs))
        results = [ms.Tensor(leaf).asnumpy() for _, leaf in trees.leaves(result)]
        arrays |= {f"{batch}.input.{i}": x for i, x in enumerate(inputs)}
        arrays |= {f"{batch}.result.{i}": x for i, x in enumerate(results)}
    np.savez(Path(folder, "results.npz"), **arrays)
    (RECORDED / f"{name}.mindir.xz").write_bytes(lzma.compress(path.read_bytes()))
    (RECORDED / f"{name}.npz.xz").write_bytes(lzma.compress(Path(folder, "results.npz").read_bytes()))


def fixed(name, folder):
    build, inputs_for = CASES[name]
    onnxport.export(build(), tuple(inputs_for(2)))


def dynamic(name, folder):
    build, inputs_for = CASES[name]
    inputs = tuple(inputs_for(2))
    onnxport.export(build(), inputs, dynamic={i: {0: "batch"} for i in range(len(inputs))})


def file(name, folder):
    build, inputs_for = CASES[name]
    inputs = tuple(inputs_for(2))
    onnxport.export(save(build(), inputs, folder), inputs, dynamic={i: {0: "batch"} for i in range(len(inputs))})


class Flagged(ms.nn.Cell):
    def __init__(self, offset):
        super().__init__()
        self.offset = offset

    def construct(self, x):
        if onnxport.is_exporting():
            return ms.ops.maximum(x, 0) + self.offset
        return ms.ops.relu(x)


class Nested(ms.nn.Cell):
    def construct(self, pair, factor, extra=None):
        return {"sum": pair[0] + pair[1] * factor, "rest": (extra["mask"] > 0, None)}


def op_types(result):
    return {node.op_type for node in result.to_proto().graph.node}


def refusal(kind, *arguments, **options):
    try:
        onnxport.export(*arguments, **options)
    except kind as error:
        return str(error)
    raise AssertionError("it was not refused")


def the_flag_is_read_and_its_branch_checked(name, folder):
    assert "Relu" not in op_types(onnxport.export(Flagged(0.0), values(2, 3)))
    refusal(onnxport.RoundTripError, Flagged(0.5), values(2, 3))


def nested_inputs_and_results_keep_their_names(name, folder):
    inputs = {"pair": (values(2, 3), values(3)), "factor": 2, "extra": {"mask": values(4)}}
    graph = onnxport.export(Nested(), inputs).to_proto().graph
    assert [value.name for value in graph.input] == ["pair.0", "pair.1", "extra.mask"]
    assert [value.name for value in graph.output] == ["sum", "rest.0"]


def the_model_is_left_as_it_was(name, folder):
    model = ms.nn.SequentialCell(ms.nn.Dense(3, 4), ms.nn.BatchNorm1d(4), ms.nn.Dropout(p=0.5)).set_train()
    model[0].set_train(False)

    def state():
        weights = [(weight.name, weight.asnumpy().tolist()) for weight in model.get_parameters()]
        return weights, [cell.training for _, cell in model.cells_and_names()], ms.get_context("jit_syntax_level")

    def doubled(x):
        return model(x) * 2

    before = state()
    onnxport.export(model, values(2, 3), dynamic="auto")
    onnxport.export(doubled, values(2, 3))
    assert state() == before


def state_is_refused_and_put_back(name, folder):
    model = CASES["refused_state"][0]()
    before = model.total.asnumpy().copy()
    assert "writes to total" in refusal(onnxport.UnsupportedOpError, model, values(2, 3))
    assert np.array_equal(model.total.asnumpy(), before)


def a_wrong_rule_is_located(name, folder):
    onnxport.register("Softsign")(lambda op, x: op.Tanh(x))
    try:
        model = ms.nn.SequentialCell(ms.nn.Dense(3, 4), ms.nn.Softsign(), ms.nn.Dense(4, 2))
        assert "First wrong op: Softsign in 1" in refusal(onnxport.RoundTripError, model, values(2, 3))
    finally:
        del USER_RULES["Softsign"]


def a_file_needs_no_example(name, folder):
    build, inputs_for = CASES["depthwise_conv2d"]
    result = onnxport.export(save(build(), inputs_for(2), folder))
    assert len(result(*inputs_for(7))[0]) == 7


API = [
    the_flag_is_read_and_its_branch_checked,
    nested_inputs_and_results_keep_their_names,
    the_model_is_left_as_it_was,
    state_is_refused_and_put_back,
    a_wrong_rule_is_located,
    a_file_needs_no_example,
]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    checks = [record] if options.record else [fixed, dynamic, file]
    runs = [(name, check) for name in CASES for check in checks]
    if not options.record:
        runs = [run for run in runs if not run[0].startswith("refused")] + [("api", check) for check in API]
    runs = [(name, check) for name, check in runs if re.search(options.pattern, f"{name} {check.__name__}")]
    failures = 0
    with onnxport.keep_worker():
        for name, check in runs:
            try:
                with tempfile.TemporaryDirectory() as folder:
                    check(name, folder)
                print(f"ok      {name} {check.__name__}", flush=True)
            except Exception as error:
                failures += 1
                print(f"FAILED  {name} {check.__name__}: {type(error).__name__}: {str(error)[:900]}", flush=True)
    print(f"{len(runs) - failures} of {len(runs)} passed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
