"""Hugging Face models: loading, a signature worked out from the config and `forward`, and the key/value cache."""

from onnxport.exporters.pytorch.huggingface.loading import load
from onnxport.exporters.pytorch.huggingface.model import Pretrained

__all__ = ["Pretrained", "load"]
