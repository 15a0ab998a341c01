"""Write docs/supported-ops.md from the op tables.

python scripts/list_ops.py             write the page
python scripts/list_ops.py --check     exit 1 if the page is out of date
python scripts/list_ops.py --tf2onnx   compare TensorFlow's table with that of the installed tf2onnx
"""

import argparse
import textwrap
from pathlib import Path

from onnxport.exporters.jax import ops as jax
from onnxport.exporters.pytorch import ops as pytorch
from onnxport.exporters.tensorflow import operations
from onnxport.exporters.tensorflow import ops as tensorflow

PAGE = Path(__file__).parent.parent / "docs" / "supported-ops.md"
STRUCTURAL = {"Const", "Identity", "NoOp", "Placeholder", "PlaceholderV2"}
"""TensorFlow ops that are read as part of the graph, and need no rule."""

INTRODUCTION = """\
# Supported ops

`python scripts/list_ops.py` writes this page from the op tables. A rule may still refuse an option or a dtype, and
says why: `onnxport inspect` lists what a model lacks. To add an op, see [Adding an op](custom-ops.md).

A PyTorch op that is not listed is exported through PyTorch's decomposition of it, if it has one. A TensorFlow op that
is not listed is exported if its inputs are constants. [TensorFlow ops](tensorflow-ops.md) has the limits.
"""


def section(title, names):
    listed = textwrap.fill(", ".join(f"`{name}`" for name in sorted(names, key=str.lower)), 120)
    return f"\n## {title} ({len(names)})\n\n{listed}\n"


def page():
    return (
        INTRODUCTION
        + section("TensorFlow", set(tensorflow.RULES))
        + section("TensorFlow, on complex numbers", set(tensorflow.COMPLEX_RULES))
        + section("PyTorch", {name.partition(".")[0] for name in pytorch.RULES})
        + section("PyTorch, on complex numbers", {name.partition(".")[0] for name in pytorch.COMPLEX_RULES})
        + section("JAX", set(jax.RULES))
        + section("JAX, on complex numbers", set(jax.COMPLEX_RULES))
    )


def compare_with_tf2onnx():
    import tf2onnx.tfonnx  # noqa: F401  (fills the registry)
    from tf2onnx.handler import tf_op

    registered = set().union(*tf_op.get_opsets()[""])
    theirs = set(filter(operations.definition, registered))
    ours = {*tensorflow.RULES, *tensorflow.COMPLEX_RULES, *STRUCTURAL}
    print(f"tf2onnx has {len(registered)} rules for the standard domain, and {len(theirs)} are for TensorFlow ops.")
    print(f"onnxport covers {len(theirs & ours)} of those, and {len(ours - theirs)} more.")
    print("Not covered:", ", ".join(sorted(theirs - ours)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--tf2onnx", action="store_true")
    arguments = parser.parse_args()
    if arguments.tf2onnx:
        compare_with_tf2onnx()
    elif not arguments.check:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        raise SystemExit(f"{PAGE.name} is out of date: run python scripts/list_ops.py")


if __name__ == "__main__":
    main()
