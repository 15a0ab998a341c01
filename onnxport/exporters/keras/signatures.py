"""How a Keras model is called, on any backend and in tf_keras. Nothing here imports Keras."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.signature import trees
from onnxport.signature.call import Arguments, Spec, leaf_names
from onnxport.signature.declaring import Declarer, not_dense

_GUESSED = "The model declares no inputs, so they were taken to be float32, in the shapes that it was built with."


def is_keras(model: Any) -> bool:
    return any(cls.__name__ == "Layer" and "keras" in cls.__module__ for cls in type(model).__mro__)


def is_stock(model: Any) -> bool:
    """Whether a call runs only the code of Keras and TensorFlow, and so is the same eagerly and in a graph."""
    layers = list(model._flatten_layers())
    parts = [*layers, *(operation for layer in layers for operation in getattr(layer, "_operations", ()))]
    functions = [value for part in parts for value in vars(part).values() if callable(value)]
    packages = {str(getattr(thing, "__module__", "")).partition(".")[0] for thing in (*map(type, parts), *functions)}
    return packages <= {"keras", "tf_keras", "tensorflow"} and not getattr(model, "run_eagerly", False)


def declared(model: Any, has_example: bool, notes: list[str]) -> Arguments | None:
    functional = getattr(model, "_functional", None) or model
    structure = getattr(functional, "_inputs_struct", None)
    if structure is None:
        structure = getattr(functional, "_nested_inputs", None)
    is_inferred = structure is not None and _infers_its_input(model)
    if structure is not None and not (is_inferred and has_example):
        return _of_inputs(structure, frees_batch=is_inferred)
    shapes = getattr(model, "_build_shapes_dict", None) or _saved_shapes(model)
    if has_example or not shapes:
        return None
    if _GUESSED not in notes:
        notes.append(_GUESSED)
    return _of_build_shapes(model, shapes)


def _infers_its_input(model: Any) -> bool:
    """A Sequential without an Input takes the shape of its first call, and with it that call's batch."""
    if hasattr(model, "_functional"):
        first, in_order_of_adding = model._layers[0], model._tracker.config["layers"][1]
        return in_order_of_adding[0] is not first and first.batch_shape[0] is not None
    return not getattr(model, "_has_explicit_input_shape", True)


def _of_inputs(structure: Any, frees_batch: bool) -> Arguments:
    declarer, paths = Declarer(), (path for path, _ in trees.leaves(structure))

    def spec(x: Any) -> Spec:
        path = next(paths)
        name = path[-1] if path and isinstance(path[-1], str) else x._keras_history[0].name
        if getattr(x, "sparse", False) or getattr(x, "ragged", False) or type(x).__name__.startswith(("Sparse", "Rag")):
            raise not_dense(name)
        if (dtype := dtypes.named(word := getattr(x.dtype, "name", x.dtype))) is None:
            raise UsageError(f"input {name!r} is {word}, which ONNX does not have")
        return declarer.spec(name, dtype, [None, *x.shape[1:]] if frees_batch else list(x.shape))

    return Arguments((trees.mapped(structure, spec),), {})


def _saved_shapes(model: Any) -> dict[str, Any] | None:
    """Where tf_keras keeps the shapes of a first call."""
    specs = getattr(model, "_saved_model_inputs_spec", None)
    return None if specs is None else {"inputs": trees.mapped(specs, lambda spec: tuple(spec.shape))}


class _Shape:
    """Keeps a shape whole inside a tree."""

    def __init__(self, dims: Any) -> None:
        self.dims = [None, *dims[1:]] if dims else []


def _shape_tree(shapes: Any) -> Any:
    if isinstance(shapes, Mapping):
        return {key: _shape_tree(inner) for key, inner in shapes.items()}
    if shapes is None:
        return None
    return _Shape(shapes) if all(isinstance(n, int | None) for n in shapes) else list(map(_shape_tree, shapes))


def _of_build_shapes(model: Any, shapes: Mapping[str, Any]) -> Arguments:
    """Keras notes the shape of the parameter `x` as `x_shape`."""
    first, *others = shapes
    parameters = inspect.signature(model.call).parameters
    keywords = {key.removesuffix("_shape"): _shape_tree(shapes[key]) for key in others}
    tree = Arguments((_shape_tree(shapes[first]),), {name: keywords[name] for name in parameters if name in keywords})
    declarer, names = Declarer(), iter(leaf_names(tree, model.call))
    return trees.mapped(tree, lambda shape: declarer.spec(next(names), dtypes.FLOAT32, shape.dims))


def for_inference(model: Any, arguments: Arguments) -> Arguments:
    """A layer that is called without `training` infers, except for those that default to training."""
    is_given = "training" in list(inspect.signature(model.call).parameters)[: len(arguments.args)]
    if is_given or not getattr(model, "_call_has_training_arg", True):
        return arguments
    return Arguments(arguments.args, {"training": False, **arguments.kwargs})


def named(model: Any, result: Any) -> Any:
    """A functional model's flat results go by the names of its last layers."""
    names = getattr(model, "output_names", None) or ()
    outputs = result if isinstance(result, list | tuple) else [result]
    if len(set(names)) == len(names) == len(outputs) and all(hasattr(output, "shape") for output in outputs):
        return dict(zip(names, outputs, strict=True))
    return result
