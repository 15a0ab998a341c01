"""The command line, on top of the public API. Nothing heavy is imported until a command runs."""

import gc

from onnxport.cli.commands import app
from onnxport.cli.gate import gate

app.command()(gate)


def main() -> None:
    try:
        app(prog_name="onnxport")
    finally:
        gc.freeze()  # else Python takes a second to search a framework for garbage on its way out
