"""Lookup tables. The file holds what a table contains at the time of the export."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.exporters.tensorflow import tensors
from onnxport.exporters.tensorflow.ops.table import RULES
from onnxport.exporters.tensorflow.ops.variables import Resource
from onnxport.patterns import lookup, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value


def _contents(table: Resource, key_type: DType, value_type: DType) -> tuple[np.ndarray, np.ndarray]:
    """Sorted by key, so that the same table always gives the same file."""
    table.check()
    if table.entries is not None:
        keys, firsts = np.unique(table.entries[0], return_index=True)
        return keys, table.entries[1][firsts]
    with tf.init_scope():
        keys, values = map(
            tensors.to_array,
            tf.raw_ops.LookupTableExportV2(
                table_handle=table.handle, Tkeys=tensors.to_dtype(key_type), Tvalues=tensors.to_dtype(value_type)
            ),
        )
    if keys.ndim != 1:
        raise NoPattern("a DenseHashTable is not implemented: use a StaticHashTable or a MutableHashTable")
    order = np.argsort(keys)
    return keys[order], values[order]


@RULES("LookupTableFindV2")
def find(op: Builder, table: Resource, x: Value, default: Value) -> Value:
    keys, values = _contents(table, x.dtype, default.dtype)
    if keys.size == 0:
        return shapes.broadcast_to(op, default, [*op.shape(x), *values.shape[1:]])
    places = lookup.find(op, keys, x)
    is_missing = shapes.unsqueeze(op, op.Equal(places, 0), range(x.rank, x.rank + values.ndim - 1))
    return op.Where(is_missing, default, op.Gather(op.constant(values), places - 1))


@RULES("LookupTableExportV2")
def export(op: Builder, table: Resource, Tkeys: DType, Tvalues: DType) -> list[np.ndarray]:
    return list(_contents(table, Tkeys, Tvalues))


@RULES("LookupTableSizeV2")
def size(op: Builder, table: Resource) -> np.ndarray:
    table.check()
    if table.entries is not None:
        return np.array(np.unique(table.entries[0]).size)
    with tf.init_scope():
        return tensors.to_array(tf.raw_ops.LookupTableSizeV2(table_handle=table.handle))


@RULES("LookupTableImportV2 InitializeTableV2")
def fill(op: Builder, table: Resource, keys: Value, values: Value) -> None:
    if keys.is_constant and values.is_constant and op.graph is table.graph:
        table.entries = keys.array.astype(object) if keys.dtype == dtypes.STRING else keys.array, values.array
    else:
        table.spoil("it is filled at run time")


@RULES("HashTableV2")
def shared_table(
    op: Builder, container: str, shared_name: str, use_node_name_sharing: bool, key_dtype: DType, value_dtype: DType
) -> Resource:
    """A graph may name a table that was filled before it runs."""
    with tf.init_scope():
        handle = tf.raw_ops.HashTableV2(
            key_dtype=tensors.to_dtype(key_dtype),
            value_dtype=tensors.to_dtype(value_dtype),
            container=container,
            shared_name=shared_name,
        )
    return Resource(handle, shared_name, op.graph)
