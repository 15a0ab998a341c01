"""The gate's table: live on a terminal, and one line for each model in a log."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from onnxport.gate import formats
from onnxport.gate.jobs import Outcome


class Board:
    def __init__(self, console: Console, names: Sequence[str]) -> None:
        self.console, self.names = console, names
        self._done: dict[str, Outcome] = {}
        self._running: dict[str, Spinner] = {}
        self._live = Live(
            console=console, get_renderable=self._now, transient=True, redirect_stdout=False, redirect_stderr=False
        )

    @property
    def outcomes(self) -> list[Outcome]:
        return [self._done[name] for name in self.names if name in self._done]

    def start(self, name: str) -> None:
        self._running[name] = Spinner("dots", "running")

    def finish(self, outcome: Outcome) -> None:
        self._done[outcome.name] = outcome
        self._running.pop(outcome.name, None)
        if not self.console.is_terminal:
            self.console.print(f"[{len(self._done)}/{len(self.names)}] {outcome.name}: {outcome.status}")

    def _now(self) -> Table:
        """The latest outcomes that fit on the screen, and the models that are running."""
        running = dict(self._running)
        table = _table(list(self._done.values())[-max(self.console.height - len(running) - 4, 1) :])
        for name, spinner in running.items():
            table.add_row(Text(name), "", "", "", spinner)
        table.caption = f"{len(self._done)} of {len(self.names)} done"
        return table

    def __enter__(self) -> Board:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._live.stop()
        if kind is not None:
            return
        outcomes = self.outcomes
        if outcomes:
            self.console.print(_table(outcomes), soft_wrap=False)
        for outcome in (outcome for outcome in outcomes if not outcome.ok):
            self.console.print(
                Text.assemble((f"\n{outcome.name}: {outcome.status}\n", "bold red"), formats.details(outcome))
            )
        self.console.print(
            Text(f"\n{formats.summary(outcomes)}.", "bold green" if formats.passed(outcomes) else "bold red")
        )


def _table(outcomes: Sequence[Outcome]) -> Table:
    table = Table(box=None, pad_edge=False)
    for title in formats.HEADER:
        table.add_column(title.lower(), overflow="fold", justify="left" if title in ("Model", "Result") else "right")
    for outcome in outcomes:
        *cells, status = formats.row(outcome)
        table.add_row(*map(Text, cells), Text(status, "green" if outcome.ok else "bold red"))
    return table
