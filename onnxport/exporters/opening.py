"""From the arguments of a call to a model that is ready to run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from onnxport.errors import UsageError
from onnxport.exporters import frameworks, sources
from onnxport.exporters.arranging import Arranged
from onnxport.exporters.model import Model
from onnxport.exporters.selection import Selection
from onnxport.exporters.subject import Subject


@dataclass
class Opened:
    model: Model
    inputs: Any
    selection: Selection

    def subject(self, input_names: Sequence[str] | None = None, output_names: Sequence[str] | None = None) -> Subject:
        """Runs the model. The selection may use the names that the file will have."""
        if not self.selection.rearranges:
            return Subject(self.model, self.inputs)
        return Arranged(self.model, self.inputs, self.selection, input_names, output_names)


@contextmanager
def opened(
    model: Any,
    inputs: Any,
    framework: str | None,
    trust_code: bool,
    selection: Selection,
    progress: Callable[[str], None],
) -> Iterator[Opened]:
    if sources.is_source(inputs):
        raise UsageError(f"inputs must be tensors, not {inputs!r}. To name the file, pass path={inputs!r}")
    if sources.is_source(model):
        progress("loading the model")
    model, example = sources.resolve(model, trust_code, selection)
    inputs = example if inputs is None else inputs
    wrapped = frameworks.wrap(model, inputs, framework)
    if inputs is not None and wrapped.adopt_signature(inputs):
        inputs = None
    with wrapped.borrowed():
        progress("running the model")
        yield Opened(wrapped, inputs, selection)
