"""What each operation means in ONNX, written once, by family. Nothing here imports a framework.

A pattern is a function that takes the builder `op` and values, and returns values.
Where frameworks differ, the difference is a named argument.
"""
