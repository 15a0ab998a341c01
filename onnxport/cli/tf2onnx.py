"""tf2onnx's flags: those that work here, and what to do in the place of the others."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from onnxport.cli.options import Group
from onnxport.errors import UsageError

_PANEL = "TensorFlow (as in tf2onnx)"


def _option(*flags: str, help: str, metavar: str) -> Any:
    return Option(*flags, help=help, metavar=metavar, rich_help_panel=_PANEL, show_default=False)


SavedModel = Annotated[str | None, _option(help="The source, a SavedModel.", metavar="DIR")]
GraphDef = Annotated[str | None, _option("--graphdef", "--input", help="The source, a GraphDef.", metavar="FILE")]
Keras = Annotated[str | None, _option(help="The source, a Keras model.", metavar="FILE")]
Tflite = Annotated[str | None, _option(help="The source, a TFLite model.", metavar="FILE")]
Checkpoint = Annotated[
    str | None, _option(help="The source, a checkpoint. Beside a graph, the graph's weights.", metavar="PATH")
]
Tag = Annotated[str | None, _option(help="The tags of a SavedModel's graph.", metavar="A,B")]
SignatureDef = Annotated[
    str | None, _option("--signature_def", "--signature-def", help="The signature to export.", metavar="KEY")
]
ConcreteFunction = Annotated[
    int | None,
    _option("--concrete_function", "--concrete-function", help="Which trace of __call__ to export.", metavar="N"),
]
Inputs = Annotated[list[str] | None, _option(help="The input tensors, as in x:0 or x:0[-1,28,28,3].", metavar="A,B")]
Outputs = Annotated[list[str] | None, _option(help="The output tensors.", metavar="A,B")]
InputsAsNchw = Annotated[list[str] | None, _option(help="NHWC inputs that the file takes as NCHW.", metavar="A,B")]
OutputsAsNchw = Annotated[list[str] | None, _option(help="NHWC outputs that the file gives as NCHW.", metavar="A,B")]
LargeModel = Annotated[
    bool,
    Option(
        "--large_model",
        "--large-model",
        help="Keep the weights in a second file, as happens anyway above 2 GB. With a .zip output, pack both.",
        rich_help_panel=_PANEL,
    ),
]
SELECTION: Group = {
    "tag": (Tag, None),
    "signature_def": (SignatureDef, None),
    "concrete_function": (ConcreteFunction, None),
    "checkpoint": (Checkpoint, None),
    "inputs": (Inputs, None),
    "outputs": (Outputs, None),
    "inputs_as_nchw": (InputsAsNchw, None),
    "outputs_as_nchw": (OutputsAsNchw, None),
}

_FACTORY = "and pass file.py:function as the source"
_STANDARD_ONLY = "files use standard ONNX only. Express the op with @onnxport.register: see docs/custom-ops.md"
INSTEAD = {
    "--tfjs": "convert the model to a SavedModel or to Keras with tensorflowjs_converter, and pass that",
    "--ignore_default": "name those placeholders in --inputs, which makes them inputs of the file",
    "--use_default": "leave those placeholders out of --inputs, and their defaults are used",
    "--use-graph-names": "name the tensors in --inputs and --outputs, or give names with --rename-inputs and "
    "--rename-outputs",
    "--dequantize": "export the float model that the .tflite file was made from, as a SavedModel or a Keras file",
    "--custom-ops": _STANDARD_ONLY,
    "--extra_opset": _STANDARD_ONLY,
    "--load_op_libraries": f"write a function that calls tf.load_op_library and returns the model's path, {_FACTORY}",
    "--target": "leave it out: one standard file serves every runtime. Check it on yours with --provider",
    "--continue_on_error": "run onnxport inspect SOURCE, which lists every op without a pattern at once. "
    "A file that is known to be broken is never written",
    "--debug": "pass --verbose for logs and tracebacks, or --reproducer DIR for a small case that shows a fault",
    "--output_frozen_graph": "nothing is frozen here. Run onnxport inspect SOURCE for the ops, or freeze the model "
    "with tf.compat.v1.graph_util.convert_variables_to_constants",
}


class AnswersOtherFlags(TyperCommand):
    """Says what to do in the place of a flag, before the parser calls it unknown."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled = {flag.replace("_", "-"): flag for flag in INSTEAD}
        given = (argument.partition("=")[0].replace("_", "-") for argument in args)
        found = [spelled[flag] for flag in dict.fromkeys(given) if flag in spelled]
        for flag in found:
            typer.echo(f"UsageError: onnxport has no {flag}. Instead: {INSTEAD[flag]}", err=True)
        if found:
            raise typer.Exit(2)
        return super().parse_args(ctx, args)


def keywords(given: Mapping[str, Any]) -> dict[str, Any]:
    """The API's keywords, the model among them. A flag that names a format only names the source."""
    named = [given[name] for name in ("source", "saved_model", "graphdef", "keras", "tflite") if given.get(name)]
    if len(named) > 1:
        raise UsageError(f"both {named[0]} and {named[1]} are given as the source. Name one model")
    if not named and not given["checkpoint"]:
        raise UsageError("name the model to export, as in: onnxport convert SOURCE -o model.onnx")
    same = ("tag", "signature_def", "concrete_function", "inputs_as_nchw", "outputs_as_nchw")
    return {name: given[name] for name in same} | {
        "model": named[0] if named else given["checkpoint"],
        "checkpoint": given["checkpoint"] if named else None,
        "input_tensors": given["inputs"],
        "output_tensors": given["outputs"],
    }


@contextmanager
def packed(output: Path, large_model: bool) -> Iterator[Path]:
    """The file to write. tf2onnx's form of a large model is a zip file, and the model has a fixed name in it."""
    from onnxport.files import staging

    if not (large_model and output.suffix == ".zip"):
        yield output
        return
    target = staging.destination(output)
    with staging.aside(target) as staged, tempfile.TemporaryDirectory(dir=staged.parent) as folder:
        yield Path(folder, "__MODEL_PROTO.onnx")
        with staging.writing(target), zipfile.ZipFile(staged, "w") as archive:
            for path in sorted(Path(folder).iterdir()):
                with path.open("rb") as file, archive.open(zipfile.ZipInfo(path.name), "w", force_zip64=True) as entry:
                    shutil.copyfileobj(file, entry)
