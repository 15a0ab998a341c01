"""`convert`, `verify` and `inspect`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import onnxport
from onnxport.cli import options, tf2onnx

if TYPE_CHECKING:
    from onnxport.cli.terminal import Terminal

app = typer.Typer(
    help="Export models to ONNX. An export is right, or it is refused with the cause and the place.",
    epilog="Exit status: 0 agrees, 1 refused or disagrees, 2 bad usage or an unreadable source.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"onnxport {onnxport.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    pass


@contextmanager
def _command(context: typer.Context) -> Iterator[tuple[Terminal, dict[str, Any]]]:
    """The terminal, and the API's keywords for the options that commands share."""
    from onnxport.cli import terminal as terminals

    given = context.params
    with terminals.opened(given["json"], given["verbose"]) as terminal:
        terminal.progress("starting")
        from onnxport.files import examples, staging

        keywords = tf2onnx.keywords(given) | {name: given[name] for name in ("framework", "trust_code")}
        keywords |= {
            "inputs": given["example"] and examples.read(Path(given["example"])),
            "dynamic": options.dynamic(given["dynamic"]),
            "progress": terminal.progress,
        }
        if "thorough" in given:
            keywords |= {
                name: given[name] for name in ("rtol", "atol", "thorough", "seed", "provider", "timeout", "reproducer")
            } | {
                "samples": [examples.read(Path(path)) for path in given["sample"] or ()],
                "domains": options.domains(given["domain"]),
                "inner_values": bool(given["html"] and staging.destination(given["html"])),
            }
        yield terminal, keywords


def _save_page(report: onnxport.Report, path: Path | None) -> None:
    from onnxport.files import staging

    if path:
        staging.write_text(path, report.to_html())


@app.command(cls=tf2onnx.AnswersOtherFlags)
@options.also(options.MODEL, options.CHECKS, options.REPORTING, tf2onnx.SELECTION)
def convert(
    context: typer.Context,
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.", metavar="FILE")],
    source: options.OptionalSource = None,
    opset: options.Opset = 20,
    input_names: options.InputNames = None,
    output_names: options.OutputNames = None,
    validate: Annotated[bool, typer.Option(help="Check the file against the model.")] = True,
    html: options.Html = None,
    saved_model: tf2onnx.SavedModel = None,
    graphdef: tf2onnx.GraphDef = None,
    keras: tf2onnx.Keras = None,
    tflite: tf2onnx.Tflite = None,
    large_model: tf2onnx.LargeModel = False,
) -> None:
    """Export a model, check the file against it, and write the file only if they agree."""
    from onnxport.cli.terminal import report_parts

    with _command(context) as (terminal, keywords):
        keywords |= {
            "input_names": options.items(input_names) or None,
            "output_names": options.items(output_names) or None,
            "large_model": large_model,
        }
        try:
            with tf2onnx.packed(output, large_model) as path:
                result = onnxport.export(path=path, opset=opset, validate=validate, **keywords)
        except onnxport.RoundTripError as error:
            _save_page(error.report, html)
            raise
        _save_page(result.report, html)
        interface = {"inputs": list(map(asdict, result.inputs)), "outputs": list(map(asdict, result.outputs))}
        terminal.show(
            {"ok": True, "path": str(output), "opset": opset, **interface, "report": result.report.to_dict()},
            *report_parts(result.report),
            *(f"input   {tensor}" for tensor in result.inputs),
            *(f"output  {tensor}" for tensor in result.outputs),
            f"Wrote {output}: {result.report.summary}.",
        )


@app.command()
@options.also(options.MODEL, options.CHECKS, options.REPORTING, tf2onnx.SELECTION)
def verify(
    context: typer.Context,
    source: options.Source,
    file: Annotated[Path, typer.Argument(help="The ONNX file, from any tool.", show_default=False)],
    html: options.Html = None,
) -> None:
    """Check an ONNX file against the model that it was made from."""
    from onnxport.cli.terminal import report_parts

    with _command(context) as (terminal, keywords):
        report = onnxport.verify(onnx_path=file, **keywords)
        _save_page(report, html)
        terminal.show(
            {"ok": report.ok, "report": report.to_dict()}, *report_parts(report), f"{file}: {report.explain()}"
        )
        raise typer.Exit(not report.ok)


@app.command()
@options.also(options.MODEL, options.REPORTING, tf2onnx.SELECTION)
def inspect(
    context: typer.Context,
    source: options.Source,
    opset: options.Opset = 20,
) -> None:
    """Trace a model, and list its inputs, outputs, ops and the ops without a pattern. Nothing is written."""
    with _command(context) as (terminal, keywords):
        found = onnxport.export(onnx_export=False, opset=opset, **keywords)
        terminal.show({"ok": not found.unsupported, **found.to_dict()}, str(found))
        raise typer.Exit(bool(found.unsupported))
