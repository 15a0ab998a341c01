"""JAX's primitives. Each module here is one family, and adds its rules to the tables."""

from onnxport.exporters.jax.ops.table import COMPLEX_RULES, RULES
from onnxport.exporters.lowering import import_families

__all__ = ["COMPLEX_RULES", "RULES"]

import_families(__name__, __path__)
