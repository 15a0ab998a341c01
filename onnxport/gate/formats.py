"""The gate's outcomes as JSON, JUnit XML, HTML and Markdown. Names and messages are users' text, and stay text."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from html import escape
from xml.etree import ElementTree

from onnxport.gate.jobs import Outcome
from onnxport.roundtrip import page

FORMAT_VERSION = 1

HEADER = ("Model", "Probes", "Size", "Seconds", "Result")

_MAX_MARKDOWN_FAILURES = 50
"""GitHub drops a summary of more than 1 MiB."""


def passed(outcomes: Sequence[Outcome]) -> bool:
    return bool(outcomes) and all(outcome.ok for outcome in outcomes)


def summary(outcomes: Sequence[Outcome]) -> str:
    if not outcomes:
        return "The gate checked no model, so it fails"
    failures = Counter(outcome.status for outcome in outcomes if not outcome.ok)
    listed = ", ".join(f"{count} {status}" for status, count in failures.items())
    return f"{len(outcomes) - failures.total()} of {len(outcomes)} agree" + (f": {listed}" if listed else "")


def row(outcome: Outcome) -> tuple[str, ...]:
    report, figures = outcome.report, outcome.figures
    size = (
        "" if not figures else f"{figures.size / 1e6:.1f} MB" if figures.size >= 1e6 else f"{figures.size / 1e3:.1f} kB"
    )
    return (
        outcome.name,
        str(len(report.probes) - report.skipped) if report else "",
        size,
        f"{outcome.seconds:.1f}",
        outcome.status,
    )


def details(outcome: Outcome) -> str:
    """Control characters are not allowed in XML, and would steer a terminal."""
    text = f"{outcome.message}\nRepeat it with: {outcome.command}"
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", "?", text)


def to_json(outcomes: Sequence[Outcome]) -> str:
    models = [asdict(o) | {"ok": o.ok, "report": o.report and o.report.to_dict()} for o in outcomes]
    return json.dumps({"format_version": FORMAT_VERSION, "ok": passed(outcomes), "models": models}, indent=2) + "\n"


def to_junit(outcomes: Sequence[Outcome]) -> str:
    cases = outcomes or [Outcome("gate", "unreadable", summary(outcomes), command="onnxport gate")]
    counts = {"tests": len(cases), "failures": sum(not case.ok for case in cases), "errors": 0}
    attributes = {key: str(count) for key, count in counts.items()} | {"time": f"{sum(c.seconds for c in cases):.3f}"}
    suites = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(suites, "testsuite", attributes, name="onnxport")
    for outcome in cases:
        case = ElementTree.SubElement(
            suite, "testcase", classname="onnxport", name=outcome.name, time=f"{outcome.seconds:.3f}"
        )
        if not outcome.ok:
            text = details(outcome)
            ElementTree.SubElement(case, "failure", type=outcome.status, message=text.partition("\n")[0]).text = text
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, "unicode", xml_declaration=True) + "\n"


def to_html(outcomes: Sequence[Outcome]) -> str:
    body = [f'<h1 class="{"agrees" if passed(outcomes) else "fails"}">{escape(summary(outcomes))}</h1>']
    body.append(page.table(HEADER, map(row, outcomes)))
    for outcome in sorted(outcomes, key=lambda outcome: outcome.ok):
        body.append(
            f"<details{'' if outcome.ok else ' open'}><summary>{escape(outcome.name)}: {outcome.status}</summary>"
        )
        body += [] if outcome.ok else [f"<pre>{escape(details(outcome))}</pre>"]
        body += [*(page.sections(outcome.report) if outcome.report else ()), "</details>"]
    return page.document("onnxport gate", body)


def _plain(text: str) -> str:
    return re.sub(r"[!-,/:-@\[-`{-~]|\.(?=\D)", lambda mark: f"&#{ord(mark[0])};", text)


def to_markdown(outcomes: Sequence[Outcome]) -> str:
    lines = [f"## onnxport gate: {summary(outcomes)}", "", f"| {' | '.join(HEADER)} |", "| --- " * len(HEADER) + "|"]
    lines += (f"| {' | '.join(map(_plain, row(outcome)))} |" for outcome in outcomes)
    for outcome in [outcome for outcome in outcomes if not outcome.ok][:_MAX_MARKDOWN_FAILURES]:
        text = details(outcome)
        fence = "`" * max(3, 1 + max(map(len, re.findall("`*", text))))
        lines += ["", f"### {_plain(outcome.name)}: {outcome.status}", "", fence, text, fence]
    return "\n".join(lines) + "\n\n"
