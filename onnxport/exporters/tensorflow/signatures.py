"""The inputs that TensorFlow functions declare, and the order of a saved signature."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from onnxport.errors import UsageError
from onnxport.exporters.tensorflow import operations, tensors
from onnxport.signature import trees
from onnxport.signature.call import Arguments, from_specs, leaf_names
from onnxport.signature.declaring import Declarer, not_dense


def declare(arguments: Arguments, names: Sequence[str]) -> Arguments:
    """A `Spec` in the place of each TensorSpec."""
    remaining, declarer = iter(names), Declarer()
    return trees.mapped(arguments, lambda leaf: _spec(declarer, next(remaining), leaf))


def _spec(declarer: Declarer, name: str, leaf: Any) -> Any:
    if isinstance(leaf, tf.RaggedTensorSpec | tf.SparseTensorSpec):
        raise not_dense(name)
    if not isinstance(leaf, tf.TensorSpec):
        return leaf
    return declarer.spec(name, tensors.dtype_of(leaf.dtype), None if leaf.shape.rank is None else list(leaf.shape))


def of_function(arguments: Arguments, function: Any) -> Arguments:
    """For a tree of TensorSpecs."""
    names = []
    for (path, leaf), name in zip(trees.leaves(arguments), leaf_names(arguments, function), strict=True):
        is_keyword = path[0] == "kwargs" and len(path) == 2
        names.append(str(path[1]) if is_keyword else getattr(leaf, "name", None) or name)
    return declare(arguments, names)


def of_concrete(function: Any) -> Arguments:
    args, kwargs = function.structured_input_signature
    return of_function(Arguments(tuple(args), {key: kwargs[key] for key in _keyword_order(function)}), None)


def in_place_of(own: Arguments, inputs: Any) -> Arguments:
    """A model's signature, with the user's TensorSpecs for its inputs: by key or name where it fits, else in order."""
    given, names = list(trees.leaves(inputs)), from_specs(own).names
    if len(given) != len(names):
        raise UsageError(f"the model takes {len(names)} inputs ({', '.join(names)}), and {len(given)} were given")
    keyed = {path[-1] if path and isinstance(path[-1], str) else spec.name: spec for path, spec in given}
    specs = [keyed[name] for name in names] if keyed.keys() == set(names) else [spec for _, spec in given]
    declarer = Declarer()
    rows = zip(names, specs, strict=True)
    return from_specs(own).fill([_spec(declarer, spec.name or name, spec) for name, spec in rows])


def in_order(names: Iterable[str]) -> list[str]:
    """A saved file keeps no order among names. Here `output_2` comes before `output_10`."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name)))


def _keyword_order(function: Any) -> list[str]:
    """A saved signature takes keywords and passes them on to the user's function, in the order of its parameters."""
    args, kwargs = function.structured_input_signature
    calls = [operation for operation in function.graph.get_operations() if operation.type in operations.CALLS]
    if args or len(calls) != 1 or not all(isinstance(spec, tf.TensorSpec) for spec in kwargs.values()):
        return in_order(kwargs)
    keys = dict(zip((x.name for x in function.inputs), sorted(kwargs), strict=False))
    passed = [keys[x.name] for x in calls[0].inputs if x.name in keys]
    return list(dict.fromkeys([*passed, *in_order(kwargs)]))
