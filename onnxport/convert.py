"""`python -m onnxport.convert`, for scripts that ran `python -m tf2onnx.convert`."""

import sys

from onnxport.cli.commands import app

if __name__ == "__main__":
    app(["convert", *sys.argv[1:]], prog_name="onnxport")
