"""The inputs that Keras models and TensorFlow functions declare."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from onnxport.errors import UsageError
from onnxport.exporters.tensorflow import tensors
from onnxport.signature import trees
from onnxport.signature.axes import Axis
from onnxport.signature.call import Arguments, Spec, leaf_names


def _declare(arguments: Arguments, names: Sequence[str]) -> Arguments:
    """A signature does not say which unknown axes are equal, so each gets a name of its own."""
    remaining, firsts = iter(names), itertools.count()

    def axis(name: str, place: int) -> Axis:
        return Axis("batch" if place == 0 and not next(firsts) else f"{name}_{place or 'batch'}")

    def spec(leaf: Any) -> Any:
        name = next(remaining)
        is_composite = isinstance(leaf, tf.RaggedTensorSpec | tf.SparseTensorSpec)
        if is_composite or getattr(leaf, "sparse", False) or getattr(leaf, "ragged", False):
            raise UsageError(
                f"input {name!r} is ragged or sparse. Wrap the model in a function that builds it from dense tensors"
            )
        if not hasattr(leaf, "dtype"):
            return leaf
        shape, dtype = tf.TensorShape(leaf.shape), tensors.dtype_of(leaf.dtype)
        if shape.rank is None:
            return Spec(name, dtype, None)
        return Spec(name, dtype, [axis(name, place) if size is None else size for place, size in enumerate(shape)])

    return trees.mapped(arguments, spec)


def of_function(arguments: Arguments, function: Any) -> Arguments:
    """For a tree of TensorSpecs."""
    names = []
    for (path, leaf), name in zip(trees.leaves(arguments), leaf_names(arguments, function), strict=True):
        is_keyword = path[0] == "kwargs" and len(path) == 2
        names.append(str(path[1]) if is_keyword else getattr(leaf, "name", None) or name)
    return _declare(arguments, names)


def of_keras(model: Any, has_example: bool, notes: list[str]) -> Arguments | None:
    functional = getattr(model, "_functional", None) or model
    structure = next(
        (s for name in ("_inputs_struct", "_nested_inputs") if (s := getattr(functional, name, None)) is not None), None
    )
    is_guessed = hasattr(model, "_functional") and type(model._layers[0]).__name__ != "InputLayer"
    if structure is not None and not (is_guessed and has_example):
        names = [
            path[-1] if path and isinstance(path[-1], str) else x._keras_history[0].name
            for path, x in trees.leaves(structure)
        ]
        return _declare(Arguments((structure,), {}), names)
    shapes = getattr(model, "_build_shapes_dict", None)
    if has_example or not shapes or not all(isinstance(n, int | None) for shape in shapes.values() for n in shape):
        return None
    notes.append(
        "The model declares no inputs, so they were taken to be float32, in the shapes that it was built with."
    )
    names = list(inspect.signature(model.call).parameters)[: len(shapes)]
    return _declare(Arguments(tuple(tf.TensorSpec([None, *shape[1:]]) for shape in shapes.values()), {}), names)
