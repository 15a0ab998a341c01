"""PyTorch's ops, by family. Importing a family adds its rules to the table."""

from onnxport.exporters.pytorch.ops import activations, arithmetic, control, creation, indexing, layers, numbers, reductions, shapes
from onnxport.exporters.pytorch.ops.table import RULES

__all__ = ["RULES", "activations", "arithmetic", "control", "creation", "indexing", "layers", "numbers", "reductions", "shapes"]
