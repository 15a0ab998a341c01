"""The report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from html import escape

from onnxport.roundtrip.report import InnerValue, Report

_STYLE = """
:root { color-scheme: light dark; --good: #1a7f37; --bad: #d1242f; --line: #8884; --dim: #777; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.35rem; } h2 { font-size: 1.1rem; margin-top: 2rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid var(--line); }
td { overflow-wrap: anywhere; }
td:nth-child(n+3) { white-space: nowrap; font-variant-numeric: tabular-nums; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; border-left: 3px solid var(--bad); padding-left: 1rem; }
.agrees { color: var(--good); }
.disagrees, .fails, .refused, .unreadable, .crashed, .timed, .changed { color: var(--bad); font-weight: 600; }
.skipped, .unstable, small { color: var(--dim); }
details { margin-top: 1rem; } summary { cursor: pointer; font-weight: 600; }
svg { width: 100%; } svg text { fill: var(--dim); font-size: 12px; } svg line { stroke: var(--line); }
"""

_WIDTH, _HEIGHT, _LEFT, _TOP = 960, 220, 50, 10
_DECADES = 9
"""The plot runs from an error of 1 down to this many powers of ten below, where it also puts exact results."""
_ROUNDING = 1e-4


def document(title: str, body: Iterable[str]) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    return (
        f'<!doctype html>\n<html lang="en"><head>{head}<style>{_STYLE}</style></head><body>\n'
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The last cell of a row is its verdict, and takes that colour."""
    lines = ["<tr>" + "".join(f"<th>{escape(cell)}</th>" for cell in header) + "</tr>"]
    for *cells, last in rows:
        lines.append(
            "<tr>"
            + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
            + f'<td class="{escape(last)}">{escape(last)}</td></tr>'
        )
    return "<table>" + "\n".join(lines) + "</table>"


def render(report: Report) -> str:
    verdict = "skipped" if not report.validated else "agrees" if report.ok else "disagrees"
    heading = f'<h1 class="{verdict}">{escape(report.summary[:1].upper() + report.summary[1:])}</h1>'
    cause = report.explain().partition("\n")[2]
    return document("onnxport report", [heading, cause and f"<pre>{escape(cause)}</pre>", *sections(report)])


def sections(report: Report) -> Iterable[str]:
    yield f"<small>onnxruntime on {escape(report.provider)}, probes from seed {report.seed}</small>"
    if report.inner_values:
        yield "<h2>Error along the graph</h2>" + _plot(report.inner_values)
    if report.probes:
        yield "<h2>Probes</h2>" + table(["Probe", "Output", "Error", "Tolerance", "Result"], report.rows())
    remarks = [
        *report.remarks(),
        *(f"Values of input {name}: {domain}." for name, domain in report.domains.items()),
        *(f"Skipped {probe.title}: {probe.detail}" for probe in report.probes if probe.status == "skipped"),
    ]
    if remarks:
        yield "<h2>Notes</h2><ul>" + "".join(f"<li>{escape(remark)}</li>" for remark in remarks) + "</ul>"


def _plot(values: Sequence[InnerValue]) -> str:
    def height(error: float) -> float:
        return _TOP + _HEIGHT * min(max(-math.log10(error or 1e-99), 0), _DECADES) / _DECADES

    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT + 45}" role="img" aria-label="Relative error of each op, in order">']
    for power in range(0, _DECADES + 1, 3):
        y, label = height(10.0**-power), "1" if not power else f"≤1e-{power}" if power == _DECADES else f"1e-{power}"
        parts.append(
            f'<line x1="{_LEFT}" x2="{_WIDTH}" y1="{y:.0f}" y2="{y:.0f}"/><text x="0" y="{y + 4:.0f}">{label}</text>'
        )
    for position, value in enumerate(values):
        x = _LEFT + (_WIDTH - _LEFT) * (position + 0.5) / len(values)
        colour, tip = (
            "bad" if value.error > _ROUNDING else "good",
            escape(f"{value.op} {value.scope}: {value.error:.2g}"),
        )
        parts.append(
            f'<circle cx="{x:.1f}" cy="{height(value.error):.1f}" r="3" fill="var(--{colour})">'
            f"<title>{tip}</title></circle>"
        )
    caption = f"Relative error of {len(values)} inner values, in the model's order. Point at one for its op."
    return "".join([*parts, f'<text x="{_LEFT}" y="{_HEIGHT + 38}">{caption}</text></svg>'])
