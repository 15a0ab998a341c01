"""A Keras model on the torch backend."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.keras import signatures
from onnxport.exporters.pytorch.model import Module
from onnxport.signature.call import Arguments


class Keras(Module):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.function = model.call
        self.state.sets_mode = False  # Keras goes by the argument `training`

    def declared(self, given: Arguments | None) -> Arguments | None:
        return signatures.declared(self.target, given is not None, self.notes)

    def invoke(self, arguments: Arguments) -> Any:
        return signatures.named(self.target, super().invoke(signatures.for_inference(self.target, arguments)))
