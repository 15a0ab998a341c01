"""MindSpore's primitives. Each module here is one family, and adds its rules to the table."""

from onnxport.exporters.lowering import import_families
from onnxport.exporters.mindspore.ops.table import RULES

__all__ = ["RULES"]

import_families(__name__, __path__)
