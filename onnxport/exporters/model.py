"""What each framework's exporter provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from onnxport.errors import ExportError, TraceError
from onnxport.exporters.lowering import Lowering
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Value
from onnxport.roundtrip.reference import Watcher
from onnxport.roundtrip.report import Report
from onnxport.signature import made_up, trees
from onnxport.signature.axes import Axes
from onnxport.signature.call import Arguments, Call
from onnxport.signature.guards import Guard


class Results(NamedTuple):
    names: list[str]
    arrays: list[np.ndarray]


@dataclass
class Trace:
    outputs: list[Value | Complex]
    names: list[str]
    axes: Axes
    """Those asked for, less any that were negotiable and that the model fixes."""
    guards: list[Guard] = field(default_factory=list)


class Model(ABC):
    """A user's model in one framework."""

    framework: ClassVar[str]

    declares_firmly = True
    """Whether the declared dynamic axes are the model's promise, and not our guess."""

    def __init__(self, function: Callable[..., Any] | None) -> None:
        self.function = function
        """Its parameters name the inputs."""
        self.notes: list[str] = []
        self.changed_state: set[str] = set()
        """What a call changed in the model. Each run puts it back."""
        self.too_short = 0
        """A length that a made-up example must exceed."""

    def outgrow(self, report: Report) -> bool:
        """Whether to try a larger made-up example. TensorFlow answers an input below a window's size with garbage."""
        probe = report.probes[0] if report.probes else None
        if not probe or probe.name != made_up.NAME or not probe.is_below_a_window:
            return False
        before, self.too_short = self.too_short, max(probe.sizes.values(), default=0)
        return before < self.too_short < made_up.LENGTHS[-1]

    @abstractmethod
    def to_array(self, leaf: Any) -> np.ndarray | None:
        """One of the framework's tensors as an array. None for anything else."""

    def declared(self, given: Arguments | None) -> Arguments | None:
        """The model's own signature, with a `Spec` for each tensor. `given` is the user's example, if there is one."""
        return None

    def adopt_signature(self, inputs: Any) -> bool:
        """Whether `inputs` describes tensors and holds none. It then takes the place of the model's own signature."""
        return False

    def aim_at(self, dynamic: Mapping[Any, Collection[int]]) -> None:  # noqa: B027
        """Learn which axes of which inputs will be dynamic, before a signature is guessed."""

    def retreat(self, error: ExportError) -> bool:
        """Give up a guessed part of the signature after a refusal. True if there is something less to try."""
        return False

    def borrowed(self) -> AbstractContextManager[object]:
        """Put the model in inference mode, and leave it as it was afterwards."""
        return nullcontext()

    def sharing_cores(self) -> AbstractContextManager[object]:
        """Run the model in a way that leaves room for onnxruntime, which works at the same time."""
        return nullcontext()

    @abstractmethod
    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        """The flat results of the last of so many calls in a row."""

    @abstractmethod
    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        """Build the model's graph, inputs included. Unless `negotiable`, an axis that the model fixes is an error."""

    def guards(self, call: Call, arrays: Sequence[np.ndarray], axes: Axes) -> list[Guard]:
        """Only the guards of a trace, in frameworks where Python code can test a dynamic size."""
        return []


def flat_outputs(result: Any, to_tensor: Callable[[Any], Any]) -> tuple[list[str], list[Any]]:
    """The names and tensors in what a model returns. `to_tensor` gives None for what cannot be one."""
    names, tensors = [], []
    for path, leaf in trees.leaves(result):
        names.append(trees.output_name(path))
        tensors.append(to_tensor(leaf))
        if tensors[-1] is None:
            raise TraceError(
                f"the model's result {names[-1]!r} is a {type(leaf).__name__}, and a file can only return tensors. "
                "Wrap the model in a function that returns the tensors that you need"
            )
    if not tensors:
        raise TraceError("the model returns no tensor")
    return names, tensors
