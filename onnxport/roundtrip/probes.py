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
from onnxport.signature.axes import Axes, Guard, Sizes

MAX_GUARD_SIZE = 4200
"""Guards are probed up to this length. One that turns later is checked by the file itself."""

_MAX_ELEMENTS = 2**24
"""No probe grows the inputs past this, unless the example is that large."""

_STYLES: tuple[Style, ...] = ("ties", "signed", "wide", "small")


@dataclass(frozen=True)
class Probe:
    name: str
    sizes: Sizes
    arrays: Sequence[np.ndarray]


class Planner:
    """Each goal is a series of probes, of which the first that the framework accepts is run."""

    def __init__(
        self, example: Sequence[np.ndarray], axes: Axes, domains: Sequence[Domain], guards: Sequence[Guard], seed: int
    ) -> None:
        self.example, self.axes, self.domains, self.guards, self.seed = example, axes, domains, guards, seed
        self.base = {name: axes.example[name] for name in axes.free}
        self.batch_of_one = {dims[0]: 1 for dims in axes.shapes if len(dims) > 1 and isinstance(dims[0], str) and dims[0] in self.base}
        self._numbers = itertools.count()

    def goals(self, rounds: int, is_cheap: bool, thorough: bool) -> Iterator[Iterator[Probe]]:
        """A cheap model tries each style by itself. A costly one spreads the styles over the probes of sizes."""
        if not self.example:
            return
        yield self._goal("fresh", [self.base])
        unused = [] if is_cheap else list(_STYLES)
        for choices in self._larger_sizes(is_cheap or thorough):
            yield self._goal(unused.pop(0) if unused else "fresh", choices)
        batch = self.batch_of_one
        for name in self.base:
            if self.base[name] != 1 and not (unused and batch.keys() == {name}):
                yield self._goal("fresh", self._choices(name, 1))
        if len(self.base) > 1 and (is_cheap or thorough):
            yield self._goal("fresh", [dict.fromkeys(self.base, 1)])
        for style in unused:
            yield self._goal(style, [{**self.base, **batch}, self.base])
        for sizes in self._beside_guards(inside_too=is_cheap or thorough):
            yield self._goal("fresh", [{**sizes, **{n: 1 for n in batch if sizes[n] == self.base[n]}}, sizes], keep_guards=sizes)
        for turn in range(rounds):
            for style in _STYLES:
                yield self._goal(style, [self.base], mixed=turn % 2 == 1)
        if rounds:
            yield self._goal("zeros", [self.base])
        if thorough and any(dtypes.of(array) in dtypes.FLOATS for array in self.example):
            yield self._goal("special", [self.base])

    def _goal(self, style: Style, choices: Sequence[Sizes], mixed: bool = False, keep_guards: Sizes | None = None) -> Iterator[Probe]:
        rng = np.random.default_rng([self.seed, next(self._numbers)])
        wanted = [[style if not mixed or rng.random() < 0.5 else _STYLES[rng.integers(len(_STYLES))] for _ in self.example]]
        is_tame = [dtypes.of(array) in dtypes.FLOATS or domain.kind == "mask" for array, domain in zip(self.example, self.domains, strict=True)]
        for fallback in ("fresh", "same"):
            wanted.append([own if tame else fallback for own, tame in zip(wanted[0], is_tame, strict=True)])  # type: ignore[misc]
        fitting = [sizes for sizes in choices if self.fits(sizes)]
        if keep_guards:
            fitting = [sizes for sizes in fitting if self.broken(sizes) == self.broken(keep_guards)]
        attempts = [(sizes, styles) for styles in wanted for sizes in fitting]
        attempts += [(sizes, ["same"] * len(self.example)) for sizes in fitting if sizes != self.base]
        for sizes, styles in (attempt for i, attempt in enumerate(attempts) if attempt not in attempts[:i]):
            if sizes != self.base or set(styles) != {"same"}:
                yield self._probe(rng, styles, sizes)

    def _probe(self, rng: np.random.Generator, styles: Sequence[Style], sizes: Sizes) -> Probe:
        arrays = []
        for style, domain, example, shape in zip(styles, self.domains, self.example, self.axes.at(sizes), strict=True):
            refers = domain.kind in ("indices", "lengths") and domain.high is not None
            limit = self.axes.length(domain.high, sizes) if refers else None  # type: ignore[arg-type]
            arrays.append(values.draw(rng, style, domain, example, shape, limit))
        notable = [style for style in styles if style not in ("same", "fresh")] or styles
        name = values.DESCRIPTIONS[notable[0]] if len(set(notable)) == 1 or notable is styles else "mixed styles"
        return Probe(name, sizes, arrays)

    def smallest(self, probe: Probe) -> Probe:
        """A probe cut down to a batch of one, if there is a batch."""
        sizes = {**probe.sizes, **self.batch_of_one}
        if not self.fits(sizes) or self.broken(sizes):
            return probe
        return Probe(probe.name, sizes, list(map(resized, probe.arrays, self.axes.at(sizes))))

    def broken(self, sizes: Sizes) -> list[Guard]:
        return [guard for guard in self.guards if not guard.holds(sizes)]

    def _elements(self, sizes: Sizes) -> int:
        return sum(map(math.prod, self.axes.at(sizes)))

    def fits(self, sizes: Sizes) -> bool:
        return self.axes.allows(sizes) and self._elements(sizes) <= max(_MAX_ELEMENTS, 3 * self._elements(self.base))

    def _choices(self, name: str, size: int) -> list[Sizes]:
        """One axis at a size; else with the axes that equal it in the example, which the model may tie to it."""
        axis = self.axes.free[name]
        size = min(max(size, axis.min), axis.max or size + axis.min)
        together = {other: size for other, length in self.base.items() if length == self.base[name]}
        return [{**self.base, name: size}, {**self.base, **together}]

    def _larger_sizes(self, generous: bool) -> Iterator[list[Sizes]]:
        """All axes at odd sizes that differ, then each well above the example."""
        if not self.base:
            return
        odd: Sizes = {}
        for name, size in self.base.items():
            taken = {size, *odd.values()}
            near = (n for step in itertools.count() for n in ((size | 1) - 2 * step, (size | 1) + 2 * step) if n > 1)
            odd[name] = next((n for n in itertools.islice(near, 99) if n not in taken and self.axes.free[name].allows(n)), size)
        alike = {name: odd[next(n for n in odd if self.base[n] == size)] for name, size in self.base.items()}
        yield [odd, alike, *({**self.base, name: size} for name, size in odd.items())]
        for name, size in self.base.items():
            growths = [2 * size + 3, 2 * max(size, 2), size + 1]
            for sizes in ([[4 * size + 61, 4 * max(size, 16)], growths] if generous else [growths]):
                yield [choice for larger in sizes for choice in self._choices(name, larger) if choice[name] > size]

    def turning_points(self, guard: Guard) -> Iterator[tuple[str, int, int]]:
        """For each axis and direction: the last size at which a guard holds, and the first at which it does not."""
        for name in guard.axes:
            for step, end in ((1, self.base[name] + MAX_GUARD_SIZE), (-1, 0)):
                for size in range(self.base[name] + step, end, step):
                    if not self.axes.free[name].allows(size):
                        break
                    if not guard.holds({**self.base, name: size}):
                        yield name, size - step, size
                        break

    def _beside_guards(self, inside_too: bool) -> list[Sizes]:
        """The example is on the inside of every guard, so a costly model tries only the outside."""
        points = {}
        for guard in self.guards:
            for name, inside, outside in self.turning_points(guard):
                for size in [outside, *([inside, 2 * outside - inside] if inside_too else [])]:
                    if size not in (self.base[name], 0, 1):
                        points[name, size] = {**self.base, name: size}
        return list(points.values())
