"""Reads inputs that were saved with NumPy."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from onnxport.errors import UsageError


def read(path: Path) -> Any:
    """One array, a tuple for `np.savez(file, a, b)`, or a dict for `np.savez(file, x=a, y=b)`."""
    try:
        with path.expanduser().open("rb") as file:
            saved = np.load(file, allow_pickle=False)
            arrays = dict(saved) if isinstance(saved, np.lib.npyio.NpzFile) else None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:
        raise UsageError(
            f"{path} is damaged, holds Python objects or is no NumPy file. "
            "Save plain arrays with np.savez(file, name=array)"
        ) from error
    if arrays is None:
        return saved
    positions = [f"arr_{i}" for i in range(len(arrays))]
    return tuple(arrays[name] for name in positions) if arrays.keys() == set(positions) else arrays
