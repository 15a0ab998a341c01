"""The keys of the gate's config, and what each takes."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Collection
from typing import Any

from onnxport.errors import UsageError
from onnxport.signature.axes import Axis

Reader = Callable[[Any], Any]
"""Gives a TOML value in the form that a job takes, or raises `Wrong`."""


class Wrong(Exception):
    """The message continues "KEY ..."."""


def suggestion(word: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), known, 1, cutoff=0)
    return f"The nearest valid key is {nearest[0]!r}" if nearest else ""


def _expect(value: Any, fits: bool, kind: str) -> Any:
    if not fits:
        raise Wrong(f"must be {kind}, not {value!r}")
    return value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and not math.isnan(value)


def text(value: Any) -> str:
    _expect(value, isinstance(value, str) and bool(value.strip()), "text in quotes")
    is_plain = value.replace("\u200c", "").replace("\u200d", "").isprintable()  # joiners are part of Persian and emoji
    return _expect(value, is_plain, "without control characters (in a path, write / for a backslash)").strip()


def _flag(value: Any) -> bool:
    return _expect(value, isinstance(value, bool), "true or false")


def _number(least: float, *, or_equal: bool = True) -> Reader:
    kind = f"a number, {least} or above" if or_equal else f"a number above {least}"
    return lambda v: _expect(v, _is_number(v) and math.isfinite(v) and (v > least or (or_equal and v == least)), kind)


def _opset(value: Any) -> int:
    return _expect(value, type(value) is int and 18 <= value <= 23, "from 18 to 23")


def _list_of(read: Reader, *, may_be_empty: bool = False) -> Reader:
    def read_list(value: Any) -> tuple[Any, ...]:
        items = tuple(map(read, value if isinstance(value, list) else [value]))
        _expect(value, bool(items) or may_be_empty, "a list of at least one item")
        _expect(value, len(set(items)) == len(items), "without repeats")
        return items

    return read_list


def _key(name: str) -> int | str:
    return int(name) if name.removeprefix("-").isdecimal() else name


def _axis(value: Any) -> Axis:
    fields = value if isinstance(value, dict) else {"name": value}
    for key in fields.keys() - {"name", "min", "max"}:
        raise Wrong(f"has an axis with the unknown key {key!r}. {suggestion(key, ['name', 'min', 'max'])}")
    try:
        return Axis(**{"name": "", **fields})
    except UsageError as error:
        raise Wrong(f"is wrong: {error}") from None


def _dynamic(value: Any) -> Any:
    if value == "auto":
        return value
    is_table = isinstance(value, dict) and all(isinstance(axes, dict) for axes in value.values())
    fits = is_table and all(isinstance(_key(place), int) for axes in value.values() for place in axes)
    _expect(value, fits, '"auto" or a table such as { x = { 0 = "batch" } }')
    return {_key(name): {int(place): _axis(axis) for place, axis in axes.items()} for name, axes in value.items()}


def _domains(value: Any) -> Any:
    def is_domain(given: Any) -> bool:
        return isinstance(given, str) or (isinstance(given, list) and len(given) == 2 and all(map(_is_number, given)))

    fits = isinstance(value, dict) and all(map(is_domain, value.values()))
    _expect(value, fits, 'a table such as { ids = [0, 999], m = "mask" }')
    return {_key(name): given for name, given in value.items()}


SHARED: dict[str, Reader] = {
    "inputs": text,
    "samples": _list_of(text, may_be_empty=True),
    "dynamic": _dynamic,
    "domains": _domains,
    "opsets": _list_of(_opset),
    "providers": _list_of(text),
    "framework": text,
    "trust_code": _flag,
    "output": text,
    "rtol": _number(0),
    "atol": _number(0),
    "thorough": _flag,
    "seed": lambda value: _expect(value, type(value) is int and value >= 0, "a whole number, 0 or above"),
    "timeout": lambda value: _expect(value, _is_number(value) and 0 < value < 1e6, "a number of seconds above 0"),
    "memory_mb": _number(0, or_equal=False),
    "error_margin": _number(1),
    "size_margin": _number(0),
}
"""These may also stand in `[defaults]`."""

OWN: dict[str, Reader] = {
    "name": text,
    "source": text,
    "onnx": text,
    "input_names": _list_of(text),
    "output_names": _list_of(text),
}
