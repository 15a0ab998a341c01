"""Reads `onnxport.toml`, or `[tool.onnxport]` in `pyproject.toml`, into jobs."""

from __future__ import annotations

import itertools
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from onnxport.errors import UsageError
from onnxport.gate import values
from onnxport.gate.jobs import Job

FORMAT_VERSION = 1
MAX_BYTES = 10_000_000

_ONLY_FOR_EXPORTS = ("opsets", "output", "input_names", "output_names")


def find(given: Path | None) -> Path:
    """The config that the user named, or that in the named or current folder."""
    if given and not given.is_dir():
        return given
    candidates = [Path(given or "", name) for name in ("onnxport.toml", "pyproject.toml")]
    found = next((path for path in candidates if path.exists()), None)
    if found is None:
        raise UsageError(
            f"there is no {candidates[0]} and no pyproject.toml. Write a starter with: onnxport gate --init"
        )
    return found


def read(path: Path) -> list[list[Job]]:
    """The jobs of each model, in the file's order."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which is the limit for a config")
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    tools = document.get("tool")
    if isinstance(tools, dict) and "onnxport" in tools:
        document = tools["onnxport"]
    elif path.name == "pyproject.toml":
        raise UsageError(f"{path} has no [tool.onnxport]. Add it, or write a starter with: onnxport gate --init")
    return _Config(path, text).models(document)


class _Config:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.folder, self.lines = path, path.absolute().parent, text.split("\n")

    def _line(self, table: str, index: int, key: str) -> int | None:
        """tomllib keeps no line numbers, so look for the table's header and then for the key."""
        header = re.compile(rf"\s*\[+\s*(tool\.onnxport\.)?{table}\s*\]" if table else r"\s*\[tool\.onnxport[\].]")
        starts = [number for number, line in enumerate(self.lines) if header.match(line)] or [0]
        start, end = starts[min(index, len(starts) - 1)], [*starts, len(self.lines)][min(index + 1, len(starts))]
        named = re.compile(rf"""(^|[{{,.\[])\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        return next(
            (n + 1 for n in range(start, end) if key and named.search(self.lines[n])), start + 1 if table else None
        )

    def _error(self, problem: str, table: str = "", index: int = 0, key: str = "", name: Any = None) -> UsageError:
        line = self._line(table, index, key)
        where = {"model": f"model {name!r}: " if name else f"model number {index + 1}: ", "defaults": "defaults: "}
        return UsageError(f"{self.path}{f':{line}' if line else ''}: {where.get(table, '')}{problem}")

    def _table(self, given: Any, readers: Mapping[str, values.Reader], table: str, index: int = 0) -> dict[str, Any]:
        if not isinstance(given, dict):
            raise self._error(f"must be a table, not {given!r}", table, index)
        read = {}
        for key, value in given.items():
            try:
                if key not in readers:
                    raise values.Wrong(f"is no valid key. {values.suggestion(key, readers)}")
                read[key] = readers[key](value)
            except values.Wrong as wrong:
                raise self._error(f"{key!r} {wrong}", table, index, key, given.get("name")) from None
        return read

    def models(self, document: Any) -> list[list[Job]]:
        if isinstance(document, dict) and (shared := next((key for key in document if key in values.SHARED), None)):
            raise self._error(f"{shared!r} belongs under [defaults] or in a [[model]]", key=shared)
        top = self._table(document, dict.fromkeys(["version", "defaults", "model"], lambda value: value), "")
        if top.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise self._error(f"this onnxport reads version {FORMAT_VERSION}, not {top['version']!r}", key="version")
        if not isinstance(top.get("model", []), list):
            raise self._error("write each model under [[model]], with two brackets", key="model")
        defaults = self._table(top.get("defaults", {}), values.SHARED, "defaults")
        models, numbers, outputs = [], dict[str, int](), set[Path]()
        for index, given in enumerate(top.get("model", [])):
            entry = self._table(given, values.OWN | values.SHARED, "model", index)
            if missing := next((key for key in ("name", "source") if key not in entry), None):
                raise self._error(f"{missing!r} is missing", "model", index, name=entry.get("name"))
            name = entry["name"]
            if numbers.setdefault(name, index) != index:
                problem = f"duplicate name: model number {numbers[name] + 1} has it too"
                raise self._error(problem, "model", index, "name", name)
            if "onnx" in entry and (extra := next((key for key in _ONLY_FOR_EXPORTS if key in entry), None)):
                raise self._error(f"{extra!r} is for exports, and 'onnx' checks a file", "model", index, extra, name)
            inherited = {k: v for k, v in defaults.items() if "onnx" not in entry or k not in _ONLY_FOR_EXPORTS}
            models.append(list(self._jobs(inherited | entry)))
            for job in (job for job in models[-1] if job.output):
                if job.output in outputs:
                    problem = f"{job.output} would be written twice. Put {{name}} and {{opset}} in 'output'"
                    raise self._error(problem, "model", index, "output", name)
                outputs.add(job.output or Path())
        if clash := outputs & {job.onnx for jobs in models for job in jobs}:
            raise self._error(f"{clash.pop()} is both an 'output' and an 'onnx' file to check")
        return models

    def _path(self, text: str) -> Path:
        return (self.folder / Path(text).expanduser()).absolute()

    def _jobs(self, entry: dict[str, Any]) -> Iterator[Job]:
        name, source, output = entry.pop("name"), entry.pop("source"), entry.pop("output", None)
        opsets, providers = entry.pop("opsets", [Job.opset]), entry.pop("providers", [Job.provider])
        entry |= {key: self._path(entry[key]) for key in ("onnx", "inputs") if key in entry}
        entry["samples"] = tuple(map(self._path, entry.get("samples", ())))
        for opset, provider in itertools.product(opsets, providers):
            varied = [f"opset {opset}"] * (len(opsets) > 1) + [provider] * (len(providers) > 1)
            is_written = output and provider == providers[0]
            yield Job(
                f"{name} ({', '.join(varied)})" if varied else name,
                source if source.startswith("hf:") else str(self._path(source)),
                self.folder,
                output=self._path(output.replace("{name}", name).replace("{opset}", str(opset)))
                if is_written
                else None,
                opset=opset,
                provider=provider,
                **entry,
            )
