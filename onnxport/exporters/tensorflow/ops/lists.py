"""TensorArray: TensorFlow 2's TensorList ops, and TensorFlow 1's, whose "flow" tensor carries the list here."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.exporters.tensorflow.ops.table import RULES, to_result
from onnxport.patterns import lists, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.patterns.lists import TensorList


def _element(op: Builder, shape: Value) -> list[Size] | None:
    """The scalar -1 stands for an unknown rank."""
    return None if shape.numel is None or shape.rank == 0 else op.sizes(shape)


def _promised(op: Builder, items: TensorList, shape: Value) -> TensorList:
    return lists.promised(items, _element(op, shape))


def _scatter(op: Builder, items: TensorList, x: Value, indices: Value) -> TensorList:
    """The list grows to hold the last index."""
    places = op.Concat(op.cast(indices, dtypes.INT64) + 1, op.tensor([items.length], dtypes.INT64), axis=0)
    return lists.write_all(op, replace(items, length=op.size(reductions.extreme(op, places))), indices, x)


@RULES("TensorListScatter TensorListScatterV2")
def scatter_new(op: Builder, x: Value, indices: Value, shape: Value, count: Value | None = None) -> TensorList:
    length = 0 if count is None else shapes.larger(op, op.size(count), 0)
    return _scatter(op, TensorList(x.dtype, length, _element(op, shape)), x, indices)


@RULES("TensorListPopBack")
def pop(op: Builder, items: TensorList, shape: Value) -> list[Any]:
    items = _promised(op, items, shape)
    return [lists.resized(op, items, items.length - 1), lists.read(op, items, items.length - 1)]


@RULES("TensorListElementShape")
def element_shape(op: Builder, items: TensorList) -> Value:
    return to_result(op, -1 if items.element is None else list(items.element))


RULES.add(
    {
        "TensorListReserve": lambda op, shape, count, element_dtype: TensorList(
            element_dtype, op.size(count), _element(op, shape)
        ),
        "EmptyTensorList": lambda op, shape, limit, element_dtype: TensorList(element_dtype, 0, _element(op, shape)),
        "TensorListFromTensor": lambda op, x, shape: lists.from_tensor(op, x, _element(op, shape)),
        "TensorListSetItem": lambda op, items, index, x, resize_if_index_out_of_bounds: lists.write(
            op, items, op.size(index), x, grow=resize_if_index_out_of_bounds
        ),
        "TensorListPushBack": lists.append,
        "TensorListScatterIntoExistingList": _scatter,
        "TensorListSplit": lambda op, x, shape, lengths: _promised(op, lists.split(op, x, lengths), shape),
        "TensorListResize": lambda op, items, length: lists.resized(op, items, op.size(length)),
        "TensorListLength": lambda op, items: to_result(op, items.length),
        "TensorListGetItem": lambda op, items, index, shape: lists.read(
            op, _promised(op, items, shape), op.size(index)
        ),
        "TensorListGather": lambda op, items, indices, shape: lists.stack(op, _promised(op, items, shape), indices),
        "TensorListStack": lambda op, items, shape, num_elements: lists.stack(op, _promised(op, items, shape)),
        "TensorListConcatV2": lambda op, items, shape, leading: lists.concat(op, _promised(op, items, shape)),
        "TensorListConcat": lambda op, items, element_shape: lists.concat(op, items),
    }
)


class Handle(NamedTuple):
    grows: bool


def _dims(shape: Any) -> list[Size] | None:
    return None if shape.unknown_rank else [dim.size for dim in shape.dim]


@RULES("TensorArrayV3")
def new_array(op: Builder, size: Value, dtype: DType, element_shape: Any, dynamic_size: bool, **_: Any) -> list[Any]:
    """The other attributes name the array, or forbid uses of it."""
    return [Handle(dynamic_size), TensorList(dtype, op.size(size), _dims(element_shape))]


@RULES("TensorArrayScatterV3")
def scatter_into_array(op: Builder, handle: Handle, indices: Value, x: Value, items: TensorList) -> TensorList:
    return _scatter(op, items, x, indices) if handle.grows else lists.write_all(op, items, indices, x)


RULES.add(
    {
        "TensorArrayWriteV3": lambda op, handle, index, x, items: lists.write(
            op, items, op.size(index), x, grow=handle.grows
        ),
        "TensorArraySplitV3": lambda op, handle, x, lengths, items: lists.split(op, x, lengths),
        "TensorArraySizeV3": lambda op, handle, items: to_result(op, items.length),
        "TensorArrayReadV3": lambda op, handle, index, items: lists.read(op, items, op.size(index)),
        "TensorArrayGatherV3": lambda op, handle, indices, items, element_shape: lists.stack(
            op, lists.promised(items, _dims(element_shape)), indices
        ),
        "TensorArrayConcatV3": lambda op, handle, items, element_shape_except0: lists.concat(op, items),
        "TensorArrayCloseV3": lambda op, handle: [],
    }
)
