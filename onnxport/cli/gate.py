"""`gate`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from onnxport.errors import UsageError

if TYPE_CHECKING:
    from onnxport.cli.terminal import Terminal
    from onnxport.gate.baseline import Baseline
    from onnxport.gate.jobs import Job, Outcome

_WHERE, _REPORTS = "Where to run", "Reports"


def gate(
    file: Annotated[
        Path | None, typer.Argument(help="The config. By default onnxport.toml, else pyproject.toml.")
    ] = None,
    init: Annotated[bool, Option("--init", help="Write a starter config.")] = False,
    baseline: Annotated[Path | None, Option(help="Also fail on a change from this file.", metavar="FILE")] = None,
    update_baseline: Annotated[bool, Option("--update-baseline", help="Accept the changes.")] = False,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", min=1, max=256, help="Worker processes.", rich_help_panel=_WHERE)
    ] = None,
    shard: Annotated[str, Option(help="Check part K of N.", metavar="K/N", rich_help_panel=_WHERE)] = "1/1",
    scheduler: Annotated[
        str | None, Option(help="A Dask scheduler.", metavar="ADDRESS", rich_help_panel=_WHERE)
    ] = None,
    junit: Annotated[Path | None, Option(help="Write JUnit XML.", metavar="FILE", rich_help_panel=_REPORTS)] = None,
    json: Annotated[Path | None, Option(help="Write JSON.", metavar="FILE", rich_help_panel=_REPORTS)] = None,
    html: Annotated[Path | None, Option(help="Write one HTML page.", metavar="FILE", rich_help_panel=_REPORTS)] = None,
) -> None:
    """Export every model of a config, and fail unless all agree."""
    from onnxport.cli.terminal import opened

    with opened(as_json=False, verbose=False) as terminal:
        from onnxport.files import staging
        from onnxport.gate import baseline as baselines
        from onnxport.gate import config, formats, starter

        if init:
            starter.write(path := file or Path("onnxport.toml"))
            terminal.out.print(f"Wrote {path}. List your models there, then run: onnxport gate")
            return
        if update_baseline and not baseline:
            raise UsageError("--update-baseline needs --baseline FILE")
        if scheduler and jobs:
            raise UsageError("--jobs is for this machine. With --scheduler, the cluster's threads set the number")
        models = config.read(path := config.find(file))
        reports = [
            (to, render)
            for to, render in ((junit, formats.to_junit), (json, formats.to_json), (html, formats.to_html))
            if to
        ]
        written = [staging.destination(to) for to in (*dict(reports), *filter(None, [baseline]))]
        if len({path.resolve(), *written}) <= len(reports) + bool(baseline):
            raise UsageError("the config, the baseline and each report need a file of their own")
        accepted = baselines.read(baseline, may_be_missing=update_baseline) if baseline else None
        chosen = [job for model in _shard(models, shard) for job in model]
        outcomes = _run(terminal, chosen, jobs, scheduler, None if update_baseline else accepted)
        if baseline and update_baseline and outcomes:
            baselines.update(baseline, accepted or {}, [job.name for model in models for job in model], outcomes)
        for target, render in reports:
            staging.write_text(target, render(outcomes))
        if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with staging.writing(Path(step_summary)), open(step_summary, "a", encoding="utf-8") as markdown:
                markdown.write(formats.to_markdown(outcomes))
        raise typer.Exit(not formats.passed(outcomes))


def _shard(models: Sequence[list[Job]], text: str) -> Sequence[list[Job]]:
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard takes K/N with K from 1 to N, as in 2/4, not {text!r}")
    return models[int(found[1]) - 1 :: int(found[2])]


def _run(
    terminal: Terminal, jobs: Sequence[Job], workers: int | None, scheduler: str | None, accepted: Baseline | None
) -> list[Outcome]:
    """The outcomes, in the config's order."""
    from contextlib import closing

    from onnxport.cli.board import Board
    from onnxport.gate import baseline, cluster, runner

    by_name = {job.name: job for job in jobs}
    with Board(terminal.out, list(by_name)) as board:
        if scheduler:
            stream = cluster.run_on_cluster(jobs, scheduler)
        else:
            stream = runner.run_here(jobs, workers or runner.default_workers(), lambda job: board.start(job.name))
        with closing(stream):
            for outcome in stream:
                outcome.command = by_name[outcome.name].command
                if accepted is not None:
                    baseline.hold(by_name[outcome.name], outcome, accepted)
                board.finish(outcome)
    return board.outcomes
