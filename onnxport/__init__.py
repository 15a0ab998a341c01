"""Export models to ONNX. An export is right, or it is refused with the cause and the place."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from onnxport.errors import ExportError, RoundTripError, TraceError, UnsupportedOpError, UsageError
from onnxport.flag import is_exporting
from onnxport.garbage import only_new_objects
from onnxport.registry import register
from onnxport.signature.axes import Axis

if TYPE_CHECKING:
    from onnxport.api import export, verify
    from onnxport.results import ExportResult, Inspection
    from onnxport.roundtrip.report import Report
    from onnxport.roundtrip.worker import keep_worker

__version__ = "0.1.0"

__all__ = [
    "Axis",
    "ExportError",
    "ExportResult",
    "Inspection",
    "Report",
    "RoundTripError",
    "TraceError",
    "UnsupportedOpError",
    "UsageError",
    "export",
    "is_exporting",
    "keep_worker",
    "register",
    "verify",
]

_LOADED_ON_USE = {
    "export": "api",
    "verify": "api",
    "ExportResult": "results",
    "Inspection": "results",
    "Report": "roundtrip.report",
    "keep_worker": "roundtrip.worker",
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'onnxport' has no attribute {name!r}")
    with only_new_objects():
        return getattr(import_module(f"onnxport.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
