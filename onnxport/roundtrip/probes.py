"""Which inputs to try: styles of values, paired with sizes of the dynamic axes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from onnxport import dtypes
from onnxport.arrays import resized
from onnxport.roundtrip import values
from onnxport.roundtrip.domains import Domain
from onnxport.roundtrip.values import Style
from onnxport.signature.axes import Axes, Sizes, length_of
from onnxport.signature.guards import Guard, turns

_MAX_ELEMENTS = 2**24
"""No probe grows the inputs past this, unless the example is that large."""

_STYLES: tuple[Style, ...] = ("ties", "signed", "wide", "small")


@dataclass(frozen=True)
class Probe:
    name: str
    sizes: Sizes
    arrays: Sequence[np.ndarray]
    is_given: bool = False
    """It is the example or a sample."""
    by_rows: bool = False
    """Its rows differ in scale, and so may those of the outputs."""


def fits(axes: Axes, sizes: Sizes) -> bool:
    """Whether a probe may have these sizes."""
    wanted, usual = (sum(map(math.prod, axes.at(each))) for each in (sizes, axes.example))
    return axes.allows(sizes) and wanted <= max(_MAX_ELEMENTS, 3 * usual)


class Planner:
    """Each goal is a series of probes, of which the first that the framework accepts is run."""

    def __init__(
        self, example: Sequence[np.ndarray], axes: Axes, domains: Sequence[Domain], guards: Sequence[Guard], seed: int
    ) -> None:
        self.example, self.axes, self.domains, self.guards, self.seed = example, axes, domains, guards, seed
        self.base = {name: axes.example[name] for name in axes.free}
        self.batch_of_one = {
            dims[0]: 1 for dims in axes.shapes if len(dims) > 1 and isinstance(dims[0], str) and dims[0] in self.base
        }
        self._numbers = itertools.count()

    def goals(self, rounds: int, thorough: bool) -> Iterator[Iterator[Probe]]:
        """With no `rounds` to spend, the styles share probes with the sizes."""
        if not self.example:
            return
        small = [{**self.base, **self.batch_of_one}, self.base]
        unused = [] if rounds else list(_STYLES)
        yield self._goal("fresh", [self.base] if rounds else small)
        if batch := None if rounds else self._roomy_batch():
            yield self._goal_by_rows(self._rows(batch))
            unused = []
        for choices in self._larger_sizes(bool(rounds), but=batch):
            yield self._goal(unused.pop(0) if unused else "fresh", choices)
        for name, size in self.base.items():
            if size != 1 and (rounds or self.batch_of_one.keys() != {name}):
                yield self._goal("fresh", self._choices(name, 1))
        if len(self.base) > 1 and (rounds or 0 in self.base.values()):  # such as a decoding step after an empty cache
            yield self._goal("fresh", [dict.fromkeys(self.base, 1)])
        for style in unused:
            yield self._goal(style, small)
        for sizes in self._beside_guards(inside_too=bool(rounds)):
            alone = {**sizes, **{name: 1 for name in self.batch_of_one if sizes[name] == self.base[name]}}
            yield self._goal("fresh", [s for s in (alone, sizes) if self.broken(s) == self.broken(sizes)])
        for turn, style in itertools.product(range(rounds), _STYLES):
            yield self._goal(style, [self.base], mixed=turn % 2 == 1)
        if rounds:
            yield self._goal("zeros", [self.base])
        if thorough and any(dtypes.of(array) in dtypes.FLOATS for array in self.example):
            yield from (self._goal("special", [self.base]) for _ in range(4))

    def _rows(self, batch: str) -> Sizes:
        """An odd batch, well above the example's, with a row for each style."""
        return {**self.base, batch: max(2 * self.base[batch] + 1, len(_STYLES) + 1)}

    def _roomy_batch(self) -> str | None:
        """The axis that every input starts with, if there is one that can hold `_rows`."""
        firsts = {dims[0] if len(dims) > 1 else None for dims in self.axes.shapes}
        batch = next((name for name in self.batch_of_one if firsts == {name}), None)
        is_once = all(batch not in dims[1:] for dims in self.axes.shapes)
        return (
            batch if batch and is_once and self.fits(self._rows(batch)) and not self.broken(self._rows(batch)) else None
        )

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(
            [self.seed, next(self._numbers), 1]
        )  # not the stream that a user's example is from

    def _tamer(self, styles: Sequence[Style]) -> list[list[Style]]:
        """Styles for each input, then what to fall back on. Models reject odd integers, and seldom floats or masks."""
        rows = zip(self.example, self.domains, strict=True)
        is_tame = [dtypes.of(array) in dtypes.FLOATS or domain.kind == "mask" for array, domain in rows]
        fallbacks: tuple[Style, ...] = ("fresh", "same")
        return [
            list(styles),
            *([own if tame else other for own, tame in zip(styles, is_tame, strict=True)] for other in fallbacks),
        ]

    def _goal(self, style: Style, choices: Sequence[Sizes], mixed: bool = False) -> Iterator[Probe]:
        rng = self._generator()
        styles = [
            style if not mixed or rng.random() < 0.5 else _STYLES[rng.integers(len(_STYLES))] for _ in self.example
        ]
        unchanged: list[Style] = ["same"] * len(self.example)
        attempts = [
            (sizes, chosen) for chosen in (*self._tamer(styles), unchanged) for sizes in choices if self.fits(sizes)
        ]
        for sizes, chosen in (attempt for i, attempt in enumerate(attempts) if attempt not in attempts[:i]):
            if sizes != self.base or chosen != unchanged:
                notable = [style for style in chosen if style not in ("same", "fresh")]
                name = "mixed styles" if len(set(notable)) > 1 else values.DESCRIPTIONS[(notable or chosen)[0]]
                yield Probe(name, sizes, self._draw(rng, chosen, sizes))

    def _goal_by_rows(self, sizes: Sizes) -> Iterator[Probe]:
        """One call for all styles, each in rows of its own. Indices leave their table only in the first attempt."""
        rng, row, count = self._generator(), {**sizes, **self.batch_of_one}, sizes[next(iter(self.batch_of_one))]
        cycle = list(itertools.islice(itertools.cycle((*_STYLES, "fresh")), count))
        for attempt in range(3):
            styles = [
                self._tamer([style] * len(self.example))[0 if style == "ties" and attempt < 2 else attempt]
                for style in cycle
            ]
            rows = [self._draw(rng, chosen, row) for chosen in styles]
            yield Probe(
                "a style in each row", sizes, [np.concatenate(parts) for parts in zip(*rows, strict=True)], by_rows=True
            )
        yield from self._goal("fresh", [sizes])

    def _draw(self, rng: np.random.Generator, styles: Sequence[Style], sizes: Sizes) -> list[np.ndarray]:
        arrays = []
        for style, domain, example, shape in zip(styles, self.domains, self.example, self.axes.at(sizes), strict=True):
            refers = domain.kind in ("indices", "lengths")
            limit = length_of(domain.limit, sizes) if refers and domain.limit is not None else None
            arrays.append(values.draw(rng, style, domain, example, shape, limit))
        return arrays

    def smallest(self, probe: Probe) -> Probe:
        """A probe cut down to a batch of one, if there is a batch."""
        sizes = {**probe.sizes, **self.batch_of_one}
        if not self.fits(sizes) or self.broken(sizes):
            return probe
        return Probe(probe.name, sizes, list(map(resized, probe.arrays, self.axes.at(sizes))))

    def broken(self, sizes: Sizes) -> list[Guard]:
        return [guard for guard in self.guards if not guard.holds(sizes)]

    def fits(self, sizes: Sizes) -> bool:
        return fits(self.axes, sizes)

    def _choices(self, name: str, size: int) -> list[Sizes]:
        """One axis at a size; else with the axes that equal it in the example, which the model may tie to it."""
        axis = self.axes.free[name]
        size = min(max(size, axis.min), axis.max or size + axis.min)
        together = {other: size for other, length in self.base.items() if length == self.base[name]}
        return [{**self.base, name: size}, {**self.base, **together}]

    def _larger_sizes(self, generous: bool, but: str | None) -> Iterator[list[Sizes]]:
        """All axes at odd sizes that differ, then each well above the example."""
        if not self.base.keys() - {but}:
            return
        odd: Sizes = {}
        for name, size in self.base.items():
            taken = {size, *odd.values()}
            near = (n for step in itertools.count() for n in ((size | 1) - 2 * step, (size | 1) + 2 * step) if n > 1)
            odd[name] = next(
                (n for n in itertools.islice(near, 99) if n not in taken and self.axes.free[name].allows(n)), size
            )
        alike = {name: odd[next(n for n in odd if self.base[n] == size)] for name, size in self.base.items()}
        yield [odd, alike, *({**self.base, name: size} for name, size in odd.items())]
        for name, size in self.base.items():
            growths = [2 * size + 3, 2 * max(size, 2), size + 1]
            for sizes in [[4 * size + 61, 4 * max(size, 16)], growths] if generous else [growths] * (name != but):
                choices = [choice for larger in sizes for choice in self._choices(name, larger) if choice[name] > size]
                yield [{**choice, but: 1} for choice in choices] + choices if but else choices

    def _beside_guards(self, inside_too: bool) -> list[Sizes]:
        """The example is on the inside of every guard, so a costly model tries only the outside."""
        points = {}
        for names, inside, outside in (turn for guard in self.guards for turn in turns(guard, self.axes)):
            for size in [outside, *([inside, 2 * outside - inside] if inside_too else [])]:
                if size > 1 and (sizes := self.base | dict.fromkeys(names, size)) != self.base:
                    points[names, size] = sizes
        return list(points.values())

    def empty_goals(self) -> Iterator[Iterator[Probe]]:
        """Each axis at length 0, which tracers assume away."""
        return (self._goal("fresh", self._choices(name, 0)) for name, size in self.base.items() if size)
