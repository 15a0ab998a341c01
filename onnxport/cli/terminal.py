"""What a command prints: progress, results and errors, and none of the frameworks' logs."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TextIO

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from onnxport.errors import ExportError, RoundTripError, UnsupportedOpError, UsageError

if TYPE_CHECKING:
    from onnxport.roundtrip.report import Report

_COLOURS = {"agrees": "green", "unstable": "yellow", "skipped": "dim", "disagrees": "bold red", "fails": "bold red"}
_LONG_SECONDS = 3
"""Without a terminal, stages are printed once a command has run for this long."""


class Terminal:
    def __init__(self, out: TextIO, err: TextIO, as_json: bool) -> None:
        self.out, self.err = (
            Console(file=file, highlight=False, markup=False, emoji=False, soft_wrap=True) for file in (out, err)
        )
        self.as_json = as_json
        self._spinner = self.err.status("starting")
        self._start, self._stage = time.monotonic(), ""

    def progress(self, stage: str) -> None:
        if self.err.is_terminal:
            self._spinner.update(Text(stage))
            self._spinner.start()
        elif (name := stage.partition(":")[0]) != self._stage and time.monotonic() - self._start > _LONG_SECONDS:
            self._stage = name
            self.err.print(f"{name}...")

    def stop(self) -> None:
        self._spinner.stop()

    def show(self, data: dict[str, Any], *parts: Any) -> None:
        """`data` with `--json`, and else the `parts`."""
        self.stop()
        if self.as_json:
            print(json.dumps(data, indent=2), file=self.out.file, flush=True)
        for part in () if self.as_json else parts:
            self.out.print(part, soft_wrap=not isinstance(part, Table))

    def fail(self, error: BaseException) -> None:
        report = error.report if isinstance(error, RoundTripError) else None
        data: dict[str, Any] = {"ok": False, "error": {"type": type(error).__name__, "message": str(error)}}
        if isinstance(error, UnsupportedOpError):
            data["error"]["unsupported"] = [vars(use) for use in error.ops]
        self.show(data | ({"report": report.to_dict()} if report else {}), *(report_parts(report) if report else ()))
        self.err.print(Text.assemble((f"{type(error).__name__}: ", "bold red"), str(error)))


def report_parts(report: Report) -> list[Any]:
    """The table of probes, and the notes."""
    table = Table(box=None, pad_edge=False)
    for title in ("probe", "output", "error", "tolerance", "result"):
        table.add_column(title, overflow="fold", no_wrap=title in ("error", "tolerance", "result"))
    for *cells, verdict in report.rows():
        table.add_row(*map(Text, cells), Text(verdict, _COLOURS[verdict]))
    return [*([table] if report.probes else []), *(Text(remark, "dim") for remark in report.remarks())]


@contextmanager
def _diverted(stream: TextIO, target: int) -> Iterator[TextIO]:
    """Send all that is written to a standard stream, also from C++, to `target`. Yields the real stream."""
    stream.flush()
    with open(os.dup(stream.fileno()), "w", encoding=stream.encoding, errors="backslashreplace") as real:
        os.dup2(target, stream.fileno())
        try:
            yield real
        finally:
            stream.flush()
            os.dup2(real.fileno(), stream.fileno())


@contextmanager
def opened(as_json: bool, verbose: bool) -> Iterator[Terminal]:
    """Run a command. Exit 1 means refused or disagrees, and 2 bad usage or an unreadable source."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        sink = sys.stderr.fileno() if verbose else stack.enter_context(open(os.devnull, "w")).fileno()
        out = stack.enter_context(_diverted(sys.stdout, sink))
        terminal = Terminal(out, stack.enter_context(_diverted(sys.stderr, sink)), as_json)
        try:
            yield terminal
        except typer.Exit:
            raise
        except KeyboardInterrupt:
            terminal.stop()
            terminal.err.print("Interrupted.")
            raise typer.Exit(130) from None
        except Exception as error:
            if verbose or not isinstance(error, ExportError):
                terminal.stop()
                terminal.err.print(traceback.format_exc())
            terminal.fail(error)
            raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
        finally:
            terminal.stop()
