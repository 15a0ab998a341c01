"""The gate's config: what it reads, and what it refuses with the place."""

import shlex

import pytest

from onnxport import Axis, UsageError
from onnxport.cli import options
from onnxport.gate import config, starter

MODEL = '[[model]]\nname = "a"\nsource = "models.py:a"\n'


@pytest.fixture
def read(tmp_path):
    def jobs(text, name="onnxport.toml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return [job for model in config.read(config.find(tmp_path)) for job in model]

    return jobs


def test_the_smallest_config(read, tmp_path):
    (job,) = read(MODEL)
    assert (job.name, job.source, job.opset) == ("a", f"{tmp_path}/models.py:a", 20)
    assert read(MODEL.replace("\n", "\r\n"), encoding="utf-8-sig") == [job]


def test_a_name_may_hold_a_joiner(read):
    assert read(MODEL.replace('"a"', '"a\u200cb"'))[0].name == "a\u200cb"


def test_in_pyproject(read):
    (job,) = read(
        "[tool.onnxport.defaults]\nseed = 3\n" + MODEL.replace("model]", "tool.onnxport.model]"), "pyproject.toml"
    )
    assert (job.name, job.seed) == ("a", 3)


def test_defaults_opsets_and_outputs(read, tmp_path):
    text = '[defaults]\nopsets = [18, 21]\noutput = "out/{name}-{opset}.onnx"\nrtol = 1\n'
    jobs = read(text + MODEL + 'rtol = 0.5\n[[model]]\nname = "b"\nsource = "hf:org/b"\nonnx = "b.onnx"')
    assert [(job.name, job.output, job.rtol) for job in jobs] == [
        ("a (opset 18)", tmp_path / "out/a-18.onnx", 0.5),
        ("a (opset 21)", tmp_path / "out/a-21.onnx", 0.5),
        ("b", None, 1),
    ]
    assert (jobs[2].source, jobs[2].onnx) == ("hf:org/b", tmp_path / "b.onnx")


def test_the_command_that_repeats_a_job(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    extras = """
        inputs = "my data/$x.npz"
        dynamic = { x = { 0 = "batch", -1 = { name = "t", max = 9 } }, 1 = { 0 = "batch" } }
        domains = { x = [-1.5, 2], m = "mask" }
        opsets = 19
        trust_code = true
    """
    (job,) = read(MODEL + extras)
    assert job.dynamic == {"x": {0: Axis("batch"), -1: Axis("t", max=9)}, 1: {0: Axis("batch")}}
    words = shlex.split(job.command)
    assert words[:7] == ["onnxport", "convert", "models.py:a", "-o", "gate-check.onnx", "--example", "my data/$x.npz"]
    assert options.dynamic([words[i + 1] for i, word in enumerate(words) if word == "--dynamic"]) == job.dynamic
    assert words[-7:] == ["--domain", "x=-1.5..2", "--domain", "m=mask", "--opset", "19", "--trust-code"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            MODEL + MODEL.replace('"a"', '"b"') + "opset = 20",
            ":7: model 'b': 'opset' is no valid key. The nearest valid key is 'opsets'",
        ),
        (MODEL + 'rtol = "1e-3"', ":4: model 'a': 'rtol' must be a number, 0 or above, not '1e-3'"),
        (MODEL + "timeout = true", "'timeout' must be a number"),
        (MODEL + "opsets = [17]", "must be from 18 to 23"),
        (MODEL + "opsets = []", "at least one"),
        (MODEL + 'inputs = "data\\new.npz"', "write / for a backslash"),
        (MODEL + "dynamic = { x = [0] }", "'dynamic' must be"),
        (MODEL + 'dynamic = { x = { 0 = { name = "n", maxx = 3 } } }', "nearest valid key is 'max'"),
        (MODEL + MODEL, ":5: model 'a': duplicate name: model number 1 has it too"),
        (MODEL + '\n[[model]]\nsource = "x"', ":5: model number 2: 'name' is missing"),
        (MODEL + 'onnx = "a.onnx"\noutput = "b.onnx"', ":5: model 'a': 'output' is for exports"),
        (MODEL + 'opsets = [18, 19]\noutput = "a.onnx"', "would be written twice"),
        ("[defaults]\nname = 'x'\n" + MODEL, ":2: defaults: 'name' is no valid key"),
        ("seed = 1\n" + MODEL, ":1: 'seed' belongs under [defaults]"),
        (MODEL.replace("model]", "models]"), ":1: 'models' is no valid key. The nearest valid key is 'model'"),
        (MODEL.replace("[[model]]", "[model]"), "two brackets"),
        ("version = 2\n" + MODEL, "reads version 1, not 2"),
        (MODEL + "name = 'b'", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, message):
    with pytest.raises(UsageError) as caught:
        read(text)
    assert message in str(caught.value)


def test_a_config_that_is_missing_or_not_utf8(read, tmp_path):
    with pytest.raises(UsageError, match="--init"):
        config.find(tmp_path)
    with pytest.raises(UsageError, match=r"no \[tool.onnxport\]"):
        read("[project]", "pyproject.toml")
    with pytest.raises(UsageError, match="UTF-8"):
        read(MODEL, encoding="utf-16")


def test_the_starter_lists_saved_models_and_overwrites_nothing(tmp_path):
    (tmp_path / "saved").mkdir()
    for name in ("saved/saved_model.pb", 'a "b".keras'):
        (tmp_path / name).touch()
    starter.write(path := tmp_path / "onnxport.toml")
    assert [jobs[0].source for jobs in config.read(path)] == [f'{tmp_path}/a "b".keras', f"{tmp_path}/saved"]
    with pytest.raises(UsageError, match="exists already"):
        starter.write(path)
