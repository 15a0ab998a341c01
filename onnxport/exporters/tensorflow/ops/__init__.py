"""TensorFlow's ops, by family. Importing a family adds its rules to the table."""

from onnxport.exporters.tensorflow.ops import arithmetic, control, creation, images, indexing, layers, reductions, shapes, variables
from onnxport.exporters.tensorflow.ops.table import RULES

__all__ = ["RULES", "arithmetic", "control", "creation", "images", "indexing", "layers", "reductions", "shapes", "variables"]
