"""The command line, on top of the public API. Nothing heavy is imported until a command runs."""

from onnxport.cli.commands import app
from onnxport.cli.gate import gate

app.command()(gate)


def main() -> None:
    app(prog_name="onnxport")
