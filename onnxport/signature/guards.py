"""Conditions on sizes that held while a model was traced, and the sizes at which they stop holding."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnxport.signature.axes import Axes, Sizes

REACH = 4200
"""Guards are probed up to this far above the example. Attention takes gigabytes at twice that."""

_LONGEST = 2**31 - 1


@dataclass(frozen=True)
class Guard:
    text: str
    line: str
    axes: tuple[str, ...]
    holds: Callable[[Sizes], bool] = field(compare=False)
    is_tested: bool = True
    """Whether the model's own code tested it. The others come from inside ops, which the file has whole."""


class Turn(NamedTuple):
    """The last size of some axes at which a guard holds, and the first at which it does not."""

    axes: tuple[str, ...]
    inside: int
    outside: int


def turns(guard: Guard, axes: Axes) -> Iterator[Turn]:
    """Within reach, for each of a guard's axes alone and for all together, going up and going down.

    Nearly every guard from inside an op names the batch, and a batch as long as a sound would exhaust the memory.
    """
    move_together = guard.is_tested or len({axes.example[name] for name in guard.axes}) == 1
    for moved in dict.fromkeys([*((name,) for name in guard.axes), *[guard.axes] * move_together]):
        start = max(axes.example[name] for name in moved)
        for step, end in ((1, start + REACH), (-1, 0)):
            for size in range(start + step, end, step):
                if not all(axes.free[name].allows(size) for name in moved):
                    break
                if not guard.holds(axes.example | dict.fromkeys(moved, size)):
                    yield Turn(moved, size - step, size)
                    break


def _distant_end(guard: Guard, axes: Axes) -> int | None:
    """How far all of a guard's axes can grow together, if that is limited."""

    def breaks(size: int) -> bool:
        sizes = {name: min(size, axes.free[name].max or size) for name in guard.axes}
        return not guard.holds(axes.example | sizes)

    start = max(axes.example[name] for name in guard.axes)
    named = [int(number) for number in re.findall(r"\d+", guard.text)]
    broken = [size for size in (*named, _LONGEST) if start < size <= _LONGEST and breaks(size)]
    return start - 1 + bisect.bisect_left(range(start, min(broken)), True, key=breaks) if broken else None


def within_reach(guards: Sequence[Guard], axes: Axes, can_probe: Callable[[Sizes], bool], notes: list[str]) -> Axes:
    """The axes, ending before any test in the model whose other side no probe can show."""
    for guard in (guard for guard in guards if guard.is_tested):
        upward = (turn for turn in turns(guard, axes) if turn.outside > turn.inside)
        if any(can_probe(axes.example | dict.fromkeys(turn.axes, turn.outside)) for turn in upward):
            continue
        if (end := _distant_end(guard, axes)) is not None:
            ended = {name: replace(axes.free[name], max=min(end, axes.free[name].max or end)) for name in guard.axes}
            axes = replace(axes, free=axes.free | ended)
            notes.append(
                f"The model tests {guard.text} at {guard.line}, and the other side is too large to probe. "
                f"The file fails at run time if {' or '.join(guard.axes)} is above {end}."
            )
    return axes
