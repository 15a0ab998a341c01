"""Reads SavedModels, GraphDefs and checkpoints. Unless the user trusts a file, it cannot reach outside the model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.saved_model import constants, loader_impl

from onnxport.errors import UsageError
from onnxport.exporters import formats
from onnxport.exporters.model import Model
from onnxport.exporters.selection import Selection, bare
from onnxport.exporters.sources import untrusted
from onnxport.exporters.tensorflow import libraries, sessions, state
from onnxport.exporters.tensorflow import model as models
from onnxport.exporters.tensorflow.graphdef import Graph
from onnxport.exporters.tensorflow.sessions import Stored
from onnxport.origin import describe
from onnxport.signature import trees
from onnxport.signature.call import from_specs
from onnxport.signature.declaring import not_dense


@state.second_generation()
def saved_model(path: Path, trust_code: bool, selection: Selection) -> Model:
    try:
        metas = loader_impl.parse_saved_model(str(path)).meta_graphs
    except OSError as error:
        raise formats.damaged(path / "saved_model.pb") from error
    meta = _tagged(metas, selection, path)
    if not meta.HasField("object_graph_def"):
        return _first_generation(path, meta, trust_code, selection)
    selection.refuse_all_but("tag", "signature_def", "concrete_function")
    used = libraries.ops_in(meta.graph_def.node, meta.graph_def.library)
    if not trust_code and (found := used & sessions.TOUCHES_THE_MACHINE):
        raise untrusted(path, f"the op {min(found)}, which reaches outside the model")
    libraries.require_ops(used, path)
    try:
        loaded = tf.saved_model.load(str(path), list(meta.meta_info_def.tags))
    except (tf.errors.OpError, IndexError, OSError, RuntimeError) as error:
        raise formats.damaged(path, f"TensorFlow cannot load it ({describe(error)})") from error
    model = models.restored(loaded, selection.signature_def, selection.concrete_function)
    return _frozen(model, path, selection) if _names_inner_tensors(model, selection) else model


def _tagged(metas: Any, selection: Selection, path: Path) -> Any:
    if not metas:
        raise formats.damaged(path / "saved_model.pb")
    if selection.tag is None and len(metas) == 1:
        return metas[0]
    wanted = {"serve"} if selection.tag is None else set(selection.tag)
    for meta in metas:
        if set(meta.meta_info_def.tags) == wanted:
            return meta
    offered = " or ".join(repr(",".join(sorted(meta.meta_info_def.tags))) for meta in metas)
    raise UsageError(f"{path} has no graph with the tags {','.join(sorted(wanted))!r}. Pass --tag (tag=) {offered}")


def _first_generation(path: Path, meta: Any, trust_code: bool, selection: Selection) -> Model:
    """A SavedModel of TensorFlow 1, or of an Estimator."""
    selection.refuse_all_but("tag", "signature_def")
    initialisers = _collected(meta, constants.MAIN_OP_KEY) or _collected(meta, constants.LEGACY_INIT_OP_KEY)
    if constants.INIT_OP_SIGNATURE_KEY in meta.signature_def:
        initialisers = [info.name for info in meta.signature_def[constants.INIT_OP_SIGNATURE_KEY].outputs.values()]
    weights = formats.checkpoint_prefix(path / "variables" / "variables")
    assets = loader_impl.get_asset_tensors(str(path), meta)
    stored = Stored(meta.graph_def, path, weights, _saver(meta), initialisers, assets, trust_code)
    offered = [key for key in meta.signature_def if not key.startswith("__")]
    is_named = selection.input_tensors and selection.output_tensors and len(offered) != 1
    if selection.signature_def is None and (not offered or (is_named and models.DEFAULT_SIGNATURE not in offered)):
        return Graph(stored, selection)
    signature = meta.signature_def[models.signature_key(offered, selection.signature_def)]
    return Graph(stored, selection, _tensor_names(signature.inputs), _tensor_names(signature.outputs))


def _collected(meta: Any, key: str) -> list[str]:
    return list(meta.collection_def[key].node_list.value) if key in meta.collection_def else []


def _saver(proto: Any) -> Any:
    """A graph that was written without its SaverDef may still hold the saver's nodes."""
    if hasattr(proto, "saver_def") and proto.saver_def.restore_op_name:
        return proto.saver_def
    names = {node.name for node in getattr(proto, "graph_def", proto).node}
    scopes = [name.removesuffix("restore_all") for name in names if name.endswith("/restore_all")]
    if len(scopes) != 1 or f"{scopes[0]}Const" not in names:
        return None
    return tf.compat.v1.train.SaverDef(
        restore_op_name=f"{scopes[0]}restore_all", filename_tensor_name=f"{scopes[0]}Const:0"
    )


def _tensor_names(infos: Mapping[str, Any]) -> dict[str, str]:
    for key, info in infos.items():
        if not info.name:
            raise not_dense(key)
    return {key: info.name for key, info in infos.items()}


def _names_inner_tensors(model: models.Function, selection: Selection) -> bool:
    if not isinstance(model.target, models.Concrete) or (declared := model.declared(None)) is None:
        return False
    outputs = [trees.output_name(path) for path, _ in trees.leaves(model.target.structured_outputs)]
    pairs = (selection.input_tensors, from_specs(declared).names), (selection.output_tensors, outputs)
    return any(set(map(bare, chosen)) - set(map(bare, own)) for chosen, own in pairs)


def _frozen(model: models.Function, path: Path, selection: Selection) -> Model:
    """The tensors inside a signature have names once its functions are inlined."""
    function = model.target
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False, aggressive_inlining=True)
    specs = [leaf for leaf in tf.nest.flatten(function.structured_input_signature) if isinstance(leaf, tf.TensorSpec)]
    inputs = {spec.name or x.op.name: x.name for spec, x in zip(specs, frozen.inputs, strict=False)}
    paths = tf.nest.flatten(_paths(function.structured_outputs))
    outputs = dict(zip(paths, (x.name for x in frozen.outputs), strict=True))
    return Graph(Stored(frozen.graph.as_graph_def(), path, is_trusted=True), selection, inputs, outputs)


def _paths(tree: Any) -> Any:
    """The same tree, with each output's name in its place."""
    names = (trees.output_name(path) for path, _ in trees.leaves(tree))
    return trees.mapped(tree, lambda _: next(names))


def graph_file(path: Path, trust_code: bool, selection: Selection) -> Model:
    """A GraphDef or a MetaGraphDef, binary or text."""
    content = path.read_bytes()
    for kind in (tf.compat.v1.GraphDef, tf.compat.v1.MetaGraphDef):
        with suppress(message.DecodeError, text_format.ParseError, UnicodeDecodeError):
            proto = (
                text_format.Parse(content, kind()) if formats.GRAPH_AS_TEXT.match(content) else kind.FromString(content)
            )
            nodes = getattr(proto, "graph_def", proto).node
            if nodes and all(re.fullmatch(r"[\w>.]+", node.op) for node in nodes):
                return graph(proto, trust_code, selection, path)
    raise formats.damaged(path, "it is neither a whole GraphDef nor a whole MetaGraphDef")


@state.second_generation()
def graph(proto: Any, trust_code: bool, selection: Selection, path: Path | None = None) -> Model:
    selection.refuse_all_but("checkpoint")
    weights = formats.checkpoint_prefix(path) if path and path.suffix == ".meta" else None
    if selection.checkpoint is not None:
        weights = formats.checkpoint_prefix(Path(selection.checkpoint).expanduser())
        if weights is None:
            raise UsageError(f"{selection.checkpoint} is no checkpoint: no .index file goes with it")
    stored = Stored(
        getattr(proto, "graph_def", proto), path or "the graph", weights, _saver(proto), is_trusted=trust_code
    )
    return Graph(stored, selection)
