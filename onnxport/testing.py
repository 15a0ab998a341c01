"""For test suites: `assert_roundtrip(model, inputs)`."""

from __future__ import annotations

import os
from typing import Any

import onnxport
from onnxport.roundtrip.report import Report


def assert_roundtrip(
    model: Any, inputs: Any = None, *, onnx_path: str | os.PathLike[str] | None = None, **options: Any
) -> Report:
    """Fail the test unless the model exports to a file that agrees with it, or `onnx_path` is such a file.

    `options` are those of `export`, or with `onnx_path` those of `verify`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if not (options.get("validate", True) and options.get("onnx_export", True)):
        raise onnxport.UsageError(
            "assert_roundtrip cannot pass without a round trip: leave out validate and onnx_export"
        )
    try:
        report = (
            onnxport.verify(model, onnx_path, inputs, **options)
            if onnx_path
            else onnxport.export(model, inputs, **options).report
        )
    except onnxport.RoundTripError as error:
        report = error.report
    except (onnxport.TraceError, onnxport.UnsupportedOpError) as error:
        raise AssertionError(f"the export is refused: {error}") from None
    if not report.ok:
        raise AssertionError(f"{report.explain()}\n\n{report.table()}".rstrip())
    return report
