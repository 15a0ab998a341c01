"""Has MindSpore run a graph one primitive at a time, and shows each result to a watcher."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore.ops.primitive import _get_primitivec, _run_op

from onnxport import dtypes
from onnxport.exporters.mindspore import kernels, tensors
from onnxport.exporters.mindspore.mindir import ORDER, Node, Primitive, Program
from onnxport.exporters.mindspore.ops.numbers import ON_NUMBERS
from onnxport.exporters.mindspore.walking import Choice, Closure, Walker
from onnxport.origin import Origin
from onnxport.roundtrip.reference import INPUT, Watcher
from onnxport.signature import trees

_READ_ONLY_SHAPES = frozenset("Shape TensorShape Size Rank ZerosLike OnesLike ZerosLikeExt OnesLikeExt".split())


def run(program: Program, arrays: Sequence[np.ndarray], watcher: Watcher | None) -> Any:
    stepper = _Stepper(program, watcher)
    inputs = [stepper.watched(tensors.to_tensor(array), INPUT, []) for array in arrays]
    return trees.mapped(stepper.call(Closure(program.main), inputs), _bare)


class _Numbered:
    """A tensor, and the number that the watcher knows it by."""

    def __init__(self, tensor: Any, number: int) -> None:
        self.tensor, self.number = tensor, number


def _bare(leaf: Any) -> Any:
    if isinstance(leaf, dtypes.DType):
        return tensors.to_dtype(leaf)
    return leaf.tensor if isinstance(leaf, _Numbered) else leaf


@functools.lru_cache(maxsize=1024)
def _runnable(primitive: Primitive) -> Any:
    """MindSpore keeps a kernel for each of these objects."""
    return _get_primitivec(primitive.name, trees.mapped(primitive.attributes, _bare))


class _Stepper(Walker):
    def __init__(self, program: Program, watcher: Watcher | None) -> None:
        super().__init__(program)
        self.watcher, self.count = watcher, 0

    def tensor(self, array: np.ndarray, label: str) -> Any:
        return tensors.to_tensor(array)

    def load(self, tensor: Any) -> Any:
        return _Numbered(tensor.tensor.copy(), tensor.number) if isinstance(tensor, _Numbered) else tensor

    def choose(self, node: Node, choice: Choice, arguments: Sequence[Any]) -> Any:
        return self.call(choice.if_true if _bare(choice.test) else choice.if_false, arguments)

    def apply(self, node: Node, primitive: Primitive, operands: list[Any]) -> Any:
        given = trees.mapped([x for x in operands if x is not ORDER], _bare)
        if primitive.name in ON_NUMBERS:
            return ON_NUMBERS[primitive.name](*given)
        if primitive.name in kernels.PRECONDITIONS:
            kernels.PRECONDITIONS[primitive.name](*given)
        if self.watcher and self.watcher.shuffles_ties and primitive.name in kernels.OTHER_WAYS:
            result = kernels.OTHER_WAYS[primitive.name](*given)
        else:
            result = _run_op(_runnable(primitive), primitive.name, tuple(given))
        read = () if primitive.name in _READ_ONLY_SHAPES else operands
        sources = [leaf.number for _, leaf in trees.leaves(read) if isinstance(leaf, _Numbered)]
        result = tuple(result) if isinstance(result, list) else result
        watched = trees.mapped(result, lambda leaf: self.watched(leaf, node.origin, sources))
        if primitive.name.startswith("Inplace") and isinstance(target := operands[0], _Numbered):
            target.tensor, target.number = watched.tensor, watched.number
            return target
        return watched

    def watched(self, leaf: Any, origin: Origin, sources: Sequence[int]) -> Any:
        if not isinstance(leaf, ms.Tensor):
            return leaf
        replacement = self.watcher(origin, sources, tensors.to_array(leaf)) if self.watcher else None
        self.count += 1
        return _Numbered(leaf if replacement is None else tensors.to_tensor(replacement), self.count - 1)
