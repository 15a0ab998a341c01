"""PyTorch's ops. Each module here is one family, and adds its rules to the tables."""

from onnxport.exporters.lowering import import_families
from onnxport.exporters.pytorch.ops.table import COMPLEX_RULES, DECOMPOSITIONS, RULES

__all__ = ["COMPLEX_RULES", "DECOMPOSITIONS", "RULES"]

import_families(__name__, __path__)
