"""The options that commands share, and their text forms."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from onnxport.errors import UsageError
from onnxport.signature.axes import Axis

_INPUTS, _CHECKS, _OUTPUT = "Model and inputs", "Validation", "Reporting"

_SOURCE = "A saved model, file.py:factory or hf:NAME."
Source = Annotated[str, Argument(help=_SOURCE, show_default=False)]
OptionalSource = Annotated[str | None, Argument(help=_SOURCE, show_default=False)]
InputNames = Annotated[
    list[str] | None, Option("--input-names", "--rename-inputs", help="Names for the inputs, in order.", metavar="A,B")
]
OutputNames = Annotated[
    list[str] | None,
    Option("--output-names", "--rename-outputs", help="Names for the outputs, in order.", metavar="A,B"),
]
Example = Annotated[
    Path | None, Option(help="Example inputs, as .npz or .npy.", metavar="FILE", rich_help_panel=_INPUTS)
]
Dynamic = Annotated[
    list[str] | None,
    Option(
        help="A dynamic axis, as in x:0=batch or ids:1=seq:1..512. Repeat it, or give auto or none.",
        metavar="INPUT:AXIS=NAME",
        rich_help_panel=_INPUTS,
    ),
]
Framework = Annotated[
    str | None, Option(help="pytorch, tensorflow, jax or mindspore, for a plain function.", rich_help_panel=_INPUTS)
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Let the model file run pickled or Lambda code.", rich_help_panel=_INPUTS)
]
Opset = Annotated[int, Option(help="The ONNX opset, from 18 to 23.")]

Samples = Annotated[
    list[Path] | None,
    Option("--sample", help="More real inputs, as .npz or .npy. Repeat it.", metavar="FILE", rich_help_panel=_CHECKS),
]
Domains = Annotated[
    list[str] | None,
    Option(
        "--domain",
        help="The values of an input, as in ids=0..999 or m=mask. Repeat it.",
        metavar="INPUT=VALUES",
        rich_help_panel=_CHECKS,
    ),
]
Rtol = Annotated[
    float | None, Option(help="Relative tolerance. By default it follows the dtype.", rich_help_panel=_CHECKS)
]
Atol = Annotated[
    float | None, Option(help="Absolute tolerance. By default it follows each output.", rich_help_panel=_CHECKS)
]
Thorough = Annotated[
    bool, Option("--thorough", help="Run many more probes, NaN and infinity included.", rich_help_panel=_CHECKS)
]
Seed = Annotated[int, Option(help="The seed of the probes.", rich_help_panel=_CHECKS)]
Provider = Annotated[str, Option(help="onnxruntime's execution provider.", rich_help_panel=_CHECKS)]
Timeout = Annotated[float, Option(help="Seconds that onnxruntime may take for one probe.", rich_help_panel=_CHECKS)]

Json = Annotated[bool, Option("--json", help="Print the result as JSON.", rich_help_panel=_OUTPUT)]
Html = Annotated[
    Path | None, Option(help="Write the report as one HTML page.", metavar="FILE", rich_help_panel=_OUTPUT)
]
Reproducer = Annotated[
    Path | None, Option(help="On a fault, write a small reproducer here.", metavar="DIR", rich_help_panel=_OUTPUT)
]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Show the frameworks' logs, and tracebacks.", rich_help_panel=_OUTPUT)
]

Group = dict[str, tuple[Any, Any]]
"""The annotation and the default of each option."""

MODEL: Group = {
    "example": (Example, None),
    "dynamic": (Dynamic, None),
    "framework": (Framework, None),
    "trust_code": (TrustCode, False),
}
CHECKS: Group = {
    "sample": (Samples, None),
    "domain": (Domains, None),
    "rtol": (Rtol, None),
    "atol": (Atol, None),
    "thorough": (Thorough, False),
    "seed": (Seed, 0),
    "provider": (Provider, "CPUExecutionProvider"),
    "timeout": (Timeout, 300),
    "reproducer": (Reproducer, None),
}
REPORTING: Group = {"json": (Json, False), "verbose": (Verbose, False)}


def also(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options too. It finds their values in its context."""
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for group in groups
        for name, (annotation, default) in group.items()
    ]

    def extend(command: Callable[..., None]) -> Callable[..., None]:
        own = inspect.signature(command, eval_str=True).parameters

        def extended(**given: Any) -> None:
            command(**{name: given[name] for name in own})

        vars(extended)["__signature__"] = inspect.Signature([*own.values(), *shared])
        extended.__name__, extended.__doc__ = command.__name__, command.__doc__
        return extended

    return extend


def _key(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def items(texts: list[str] | None) -> list[str]:
    """An option may be repeated, or hold several items with commas between them."""
    return [item.strip() for text in texts or () for item in text.split(",") if item.strip()]


def dynamic(texts: list[str] | None) -> Any:
    if (given := items(texts)) in ([], ["auto"], ["none"]):
        return {"": None, "auto": "auto", "none": {}}["".join(given)]
    axes: dict[int | str, dict[int, Axis]] = {}
    for text in given:
        found = re.fullmatch(r"(.+?)\s*:\s*(-?\d+)\s*=\s*([^:]+?)\s*(?::\s*(\d*)\s*\.\.\s*(\d*))?", text)
        if not found:
            raise UsageError(
                f"--dynamic takes INPUT:AXIS=NAME, as in x:0=batch or ids:1=seq:1..512, or auto or none, not {text!r}"
            )
        key, place, name, low, high = found.groups()
        axes.setdefault(_key(key), {})[int(place)] = Axis(name, int(low or 0), int(high) if high else None)
    return axes


def domains(texts: list[str] | None) -> dict[int | str, Any] | None:
    stated: dict[int | str, Any] = {}
    for text in items(texts):
        key, _, values = (part.strip() for part in text.rpartition("="))
        try:
            ends = (
                tuple(int(end) if re.fullmatch(r"\s*-?\d+\s*", end) else float(end) for end in values.split(".."))
                if ".." in values
                else ()
            )
        except ValueError:
            key = ""
        if not key:
            raise UsageError(f"--domain takes INPUT=LOW..HIGH or INPUT=KIND, as in ids=0..999 or m=mask, not {text!r}")
        stated[_key(key)] = ends or values
    return stated or None
