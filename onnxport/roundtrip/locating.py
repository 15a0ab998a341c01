"""Finds the first op at which the file and the model part."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from onnxport.roundtrip import inner
from onnxport.roundtrip.comparison import as_float, distance
from onnxport.roundtrip.inner import Step
from onnxport.roundtrip.onnx_file import OnnxFile, reachable
from onnxport.roundtrip.report import Element, Fault, InnerValue

_SHOWN = 4
_MAX_CANDIDATES = 120
_LONGEST_FUSION = 16
"""No exporter merges a longer chain of ops into one."""

_FAMILIES = {
    "layer": "matmul|mm$|einsum|dot|linear|conv(?!ert)",
    "product": "matmul|mm$|einsum|attention|dot|linear",
    "reshape": "view|reshape|flatten|squeeze|expand_?dims",
    "selection": "relu|clamp|clip|hardtanh|^max|^min|where|select(v2)?$|masked|^abs",
    "transpose": "transpose|permute|^t$|clone|expand$",
}
"""Parts of op names, in any framework and in ONNX."""


@dataclass
class Parting:
    """The first tensor of the model that the file lacks, and the first two that should be the same and are not."""

    first: Step | None
    model: Step | None = None
    file: Step | None = None


def _varies(step: Step) -> bool:
    """A tensor of flags, or of one value, can be right by luck."""
    return step.sketch is not None and step.sketch.dtype != "bool" and len(np.unique(step.sketch.rows[0])) > 1


def _leading_to(ends: Sequence[Step], suspects: Sequence[Step]) -> list[Step]:
    trail = reachable([end for end in ends if not end.twins], lambda step: (s for s in step.sources if not s.twins))
    return [step for step in suspects if step in trail] or (
        [] if any(not end.sketch for end in ends) else list(suspects)
    )


def find(model: Sequence[Step], file: Sequence[Step], wrong: Collection[str]) -> Parting:
    """`wrong` names outputs that differ, or values that could not be computed."""
    for strictness in (1, 10, 100):  # a small error passes for rounding at first
        inner.pair_up(model, file, strictness)
        ends = [step for step in file if step.name in wrong]
        file_suspects = _without_operand_layouts(_leading_to(ends, inner.unexplained(file, _varies)))
        file_suspects += (end for end in ends if not end.sketch)
        model_suspects = _without_operand_layouts(inner.unexplained(model, _varies))
        if model_suspects or file_suspects:
            return _idle_op(model, file_suspects) or _parting(model_suspects, file_suspects)
    return Parting(None)


def _is(family: str, step: Step) -> bool:
    return bool(re.search(_FAMILIES[family], step.origin.op.rpartition("::")[2].lower()))


def _without_operand_layouts(suspects: Sequence[Step]) -> list[Step]:
    """Each tool arranges the operands of a matrix product in its own way, so those need no twins."""

    def arranged(step: Step) -> Iterable[Step]:
        return (source for source in step.sources if _is("reshape", source) or _is("transpose", source))

    operands = reachable([operand for step in suspects if _is("product", step) for operand in arranged(step)], arranged)
    return [step for step in suspects if step not in operands]


def _idle_op(model: Sequence[Step], file: Sequence[Step]) -> Parting | None:
    """An op that leaves this probe's values as they are has its input's twin, even if the file gets it wrong."""
    if not file:
        return None
    twins = {twin for source in file[0].sources[:1] for twin in source.twins}
    for family in ("reshape", "selection"):
        for step in model:
            if step in twins and _is(family, step) and _is(family, file[0]) and twins.intersection(step.sources):
                has_own = any(
                    twin.shape == step.shape and (family == "reshape" or _is(family, twin)) for twin in step.twins
                )
                if not has_own:
                    return Parting(step, step if file[0].size == step.size else None, file[0])
    return None


def _parting(model: Sequence[Step], file: Sequence[Step]) -> Parting:
    """Either side has tensors of its own, such as a mask in another form. A fault shows on both."""
    model = model[:_MAX_CANDIDATES]
    anchors = {
        step: {twin for anchor in inner.anchors(step) for twin in anchor.twins} for step in file[:_MAX_CANDIDATES]
    }
    for needs_same_size in (True, False):
        for step in model:
            own = inner.anchors(step)
            rivals = [
                other for other in anchors if own & anchors[other] and (other.size == step.size or not needs_same_size)
            ]
            if rivals:
                chain = reachable([step], lambda later: (source for source in later.sources if not source.twins))
                first = next(earlier for earlier in model if earlier in chain)
                if not needs_same_size:
                    return Parting(first, None, rivals[0])
                return _closest(first, [later for later in model if _follows(later, step)], rivals)
    return Parting(model[0] if model else None, None, file[0] if file else None)


def _follows(later: Step, step: Step) -> bool:
    """Whether `later` is `step`, or comes from it by a short chain of ops that the file may have fused with it."""
    for _ in range(4):
        varying = [source for source in later.sources if source.is_variable]
        if later is step or len(varying) != 1 or later.size != step.size:
            break
        later = varying[0]
    return later is step


def _closest(first: Step, model: Sequence[Step], file: Sequence[Step]) -> Parting:
    """Of the earliest tensors of the file, the one that is nearest to one of the model's."""

    def typical_error(pair: tuple[Step, Step]) -> float:
        ours, theirs = pair[0].sketch, pair[1].sketch
        assert ours and theirs
        scale = np.nan_to_num(np.abs(ours.rows[0]), posinf=0).mean() or 1
        return float(np.minimum(distance(*np.broadcast_arrays(theirs.rows, ours.rows[0])) / scale, 1).mean(-1).min())

    pairs = [(step, other) for step in model for other in file[:6]]
    best = min(map(typical_error, pairs))
    return Parting(first, *next(pair for pair in pairs if typical_error(pair) <= 2 * best))


def find_unseen(model: Sequence[Sequence[Step]], file: Sequence[Sequence[Step]]) -> Parting | None:
    """A fault that the outputs hide. Each side is given on two probes, to see which tensors respond to the inputs."""
    inner.pair_up(model[0], file[0], strictness=0.05)
    responsive = {step for side in (model, file) for step, other in zip(*side, strict=False) if _responds(step, other)}
    model_suspects, file_suspects = (
        [step for step in inner.unexplained(side[0], responsive.__contains__) if step in responsive]
        for side in (model, file)
    )
    model_suspects, file_suspects = (
        _at_the_end(model[0], model_suspects, responsive),
        _at_the_end(file[0], file_suspects, responsive),
    )
    depth = Counter[Step]()
    for step in model_suspects:
        depth[step] = 1 + max((depth[source] for source in step.sources), default=0)
    if not any(_is("layer", step) for step in model_suspects):  # such as another algorithm for the same result
        return None
    parting = _parting(model_suspects, file_suspects)
    return parting if parting.model or max(depth.values(), default=0) > _LONGEST_FUSION else None


def _at_the_end(steps: Sequence[Step], suspects: Sequence[Step], responsive: set[Step]) -> list[Step]:
    """Without those that lead, by any path, to a responsive tensor that is right."""
    cleared = reachable([step for step in steps if step.twins and step in responsive], lambda step: step.sources)
    return [step for step in suspects if step not in cleared]


def _responds(step: Step, other: Step) -> bool:
    if (
        not step.sketch
        or not other.sketch
        or step.sketch.shape != other.sketch.shape
        or "float" not in step.sketch.dtype
    ):
        return False
    return bool(inner.relative_error(other.sketch.rows[0], step.sketch.rows[0]) > 0.05)


def profile(model: Sequence[Step], file: Sequence[Step]) -> list[InnerValue]:
    """The error along the graph. A tensor without a twin is held against the nearest that has none either."""
    lonely = defaultdict(list)
    for step in inner.unexplained(file, _varies):
        if step.sketch:
            lonely[step.size].append(step.sketch.rows)
    rows = {size: np.concatenate(sketches) for size, sketches in lonely.items()}
    suspects, values = set(inner.unexplained(model, _varies)), []
    for step in model:
        error = step.error
        if step in suspects and step.sketch and step.size in rows:
            error = min(float(inner.relative_error(rows[step.size], step.sketch.rows[0]).min()), 1.0)
        if step.is_variable and step.sources and np.isfinite(error):
            values.append(InnerValue(step.origin.op, step.origin.scope, error))
    return values


def _type(step: Step) -> str:
    return f"{step.sketch.dtype}{list(step.sketch.shape)}" if step.sketch else "?"


def fault(parting: Parting, file: OnnxFile) -> Fault:
    node = parting.file.origin if parting.file else None
    origin = parting.first.origin if parting.first else node and file.origin(node.scope)
    found = Fault(node=f"{node.op} {node.scope!r}" if node and node.scope else node.op if node else "")
    if origin:
        found.op, found.scope, found.line = origin.op, origin.scope, origin.line
    if parting.first:
        found.inputs, found.result = list(map(_type, parting.first.sources)), _type(parting.first)
    if parting.first and parting.model and parting.file:
        found.elements = _elements(parting.first, parting.model, parting.file)
    return found


def _elements(first: Step, model: Step, file: Step) -> list[Element]:
    if not model.sketch or (want := model.sketch.whole) is None:
        return []
    got = inner.in_model_layout(model, file)[0]
    gap = distance(as_float(got), as_float(want)) if "float" in model.sketch.dtype else got != want
    elements = []
    for flat in np.argsort(-gap.reshape(-1).astype(np.float64), kind="stable")[: min(_SHOWN, np.count_nonzero(gap))]:
        place = np.unravel_index(flat, want.shape)
        operands = [
            source.sketch.whole for source in first.sources if source.sketch and source.sketch.whole is not None
        ]
        aligned = [np.broadcast_to(x, want.shape)[place] for x in operands if _broadcasts(x.shape, want.shape)]
        elements.append(Element(list(map(int, place)), list(map(str, aligned)), str(want[place]), str(got[place])))
    return elements


def _broadcasts(shape: Sequence[int], target: Sequence[int]) -> bool:
    return len(shape) <= len(target) and all(n in (1, m) for n, m in zip(shape[::-1], target[::-1], strict=False))
