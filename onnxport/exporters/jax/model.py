"""A JAX function, or a model of one of the libraries on it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from onnxport import dtypes, flag
from onnxport.errors import ExportError, TraceError, UsageError
from onnxport.exporters import frameworks
from onnxport.exporters.jax import modules, watching
from onnxport.exporters.jax.graph import lower_jaxpr
from onnxport.exporters.jax.sizes import Dimensions
from onnxport.exporters.keras import signatures
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Model, Results, Trace, flat_outputs
from onnxport.origin import describe
from onnxport.roundtrip.reference import Watcher
from onnxport.signature import trees
from onnxport.signature.axes import Axes
from onnxport.signature.call import Arguments, Call
from onnxport.signature.guards import Guard

_TRACE_KEY = jax.make_user_context()
"""Part of the key of every `jit` cache, so that no trace passes between the flag's two states."""

_AS_WRITTEN = {"xla_disable_hlo_passes": "algsimp", "xla_backend_optimization_level": 0}
"""The reference is compiled quickly, and without the rewrites that would change what an eager call gives."""

_MAX_COMPILED = 3000
"""XLA's time grows faster than the number of equations, so a longer jaxpr is run one equation at a time."""


def _evaluate(jaxpr: Any, constants: Sequence[Any], inputs: Sequence[Any]) -> Any:
    return jax.core.eval_jaxpr(jaxpr, constants, *inputs)


def _open_node(node: Any) -> trees.Opened | None:
    """A class that is registered as a pytree."""
    children, structure = jax.tree.flatten_with_path(node, is_leaf=lambda child: child is not node)
    if jax.tree_util.treedef_is_leaf(structure):
        return None
    keys = [jax.tree_util.keystr(path, simple=True) for path, _ in children]
    return list(zip(keys, (child for _, child in children), strict=True)), structure.unflatten


trees.OPENERS.append(_open_node)


def wrap(model: Any) -> Model:
    if not callable(model):
        raise UsageError(f"a {type(model).__name__} is no model: pass a function or a module that can be called")
    return Function(model)


class Function(Model):
    framework = "jax"

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.target = modules.for_inference(target, self.notes)
        self._parts = [self.target, *frameworks.reach(getattr(self.target, "__wrapped__", self.target))]
        self._cells = modules.variables(self._parts)
        self._compiled: dict[Any, tuple[list[str], Any, Any]] = {}

    def to_array(self, leaf: Any) -> np.ndarray | None:
        if isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            raise UsageError("a random key cannot be an input of a file. Close over the key, or pass the noise itself")
        return np.asarray(leaf) if isinstance(leaf, jax.Array) else None

    def invoke(self, arguments: Arguments) -> Any:
        return self.target(*arguments.args, **arguments.kwargs)

    def _flat(self, call: Call, inputs: Sequence[Any]) -> tuple[list[str], list[Any]]:
        return flat_outputs(self.invoke(call.fill(inputs)), _as_tensor)

    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        """Eagerly, JAX compiles every op for every shape. Compiling the whole call once is several times faster."""
        inputs = [jax.device_put(array) for array in arrays]
        key = tuple((x.shape, x.dtype) for x in inputs)
        if times == 1 and key not in self._compiled:
            with suppress(Exception):  # what cannot be traced may still run, or will say why it does not
                names, jaxpr = self._jaxpr(call, inputs)
                whole: Any = functools.partial(_evaluate, jaxpr.jaxpr)
                whole = whole if len(jaxpr.eqns) > _MAX_COMPILED else jax.jit(whole, compiler_options=_AS_WRITTEN)
                self._compiled[key] = names, jaxpr, whole
        if times == 1 and key in self._compiled:
            names, jaxpr, whole = self._compiled[key]
            outputs = watching.run(jaxpr, inputs, watcher) if watcher else whole(jaxpr.consts, inputs)
        else:
            with modules.restored(self._cells, self.changed_state):
                for _ in range(times):
                    names, outputs = self._flat(call, inputs)
        return Results(names, list(map(np.asarray, outputs)))

    def _jaxpr(self, call: Call, inputs: Sequence[Any]) -> tuple[list[str], Any]:
        names: list[str] = []

        def flat(*tracers: Any) -> list[Any]:
            with modules.restored(self._cells, self.changed_state):
                names[:], outputs = self._flat(call, tracers)
            return outputs

        with _TRACE_KEY(object() if flag.is_on() else None), modules.naming_scopes(self._parts):
            return names, jax.make_jaxpr(flat)(*inputs)

    def _symbolic(self, call: Call, arrays: Sequence[np.ndarray], axes: Axes) -> tuple[list[str], Any, Dimensions]:
        dimensions = Dimensions(axes)
        rows = zip(dimensions.shapes, arrays, strict=True)
        inputs = [jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(array.dtype)) for shape, array in rows]
        try:
            with dimensions.recording_guards():
                return *self._jaxpr(call, inputs), dimensions
        except ExportError:
            raise
        except Exception as error:
            raise TraceError(
                f"JAX cannot trace the model: {dimensions.spelled(describe(error))}\n{_advice(error, axes)}"
            ) from error

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        names, jaxpr, dimensions = self._symbolic(call, arrays, axes)
        inputs = [lowering.input(dtypes.of(array), dims) for array, dims in zip(arrays, axes.shapes, strict=True)]
        outputs = lower_jaxpr(lowering, jaxpr, inputs, dimensions, modules.labels(self.target, self._cells))
        return Trace(outputs, names, axes, list(dimensions.guards.values()))

    def guards(self, call: Call, arrays: Sequence[np.ndarray], axes: Axes) -> list[Guard]:
        return list(self._symbolic(call, arrays, axes)[2].guards.values())


def _as_tensor(leaf: Any) -> Any:
    is_tensor = isinstance(leaf, np.ndarray | np.generic | int | float | jax.Array) or hasattr(leaf, "__jax_array__")
    return jnp.asarray(leaf) if is_tensor or jax.export.is_symbolic_dim(leaf) else None


def _advice(error: Exception, axes: Axes) -> str:
    if type(error).__name__ == "TraceContextError":
        return "The model keeps state between calls, and a file has none: make that an input and an output of the model"
    if isinstance(error, jax.errors.JAXTypeError | jax.errors.JAXIndexError) or not axes.free:
        return "Write a branch on a value as jnp.where or lax.cond, and a loop as lax.while_loop, as under jax.jit"
    return "If the code holds only for some sizes, state their range with onnxport.Axis(name, min=..., max=...)"


class Keras(Function):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.function = model.call

    def declared(self, given: Arguments | None) -> Arguments | None:
        return signatures.declared(self.target, given is not None, self.notes)

    def invoke(self, arguments: Arguments) -> Any:
        return signatures.named(self.target, super().invoke(signatures.for_inference(self.target, arguments)))
