"""Numbers a label per row, such as its season or its cluster."""

from typing import Any

import numpy as np

from .arrays import Array, is_missing, to_array


def label_codes(values: Any, name: str, rows: int) -> Array:
    """Return a number from 0 up for each distinct label, and -1 for a missing one."""
    labels = to_array(values, name)
    if labels.shape != (rows,):
        raise ValueError(
            f"{name} needs one label for each of the {rows} rows; got shape {labels.shape}"
        )
    data = np.ma.getdata(labels)
    if data.dtype.kind == "O":
        seen: dict[object, int] = {}
        codes = np.array(
            [-1 if is_missing(item) else seen.setdefault(item, len(seen)) for item in data]
        )
    else:
        codes = np.where(data == data, np.unique(data, return_inverse=True)[1], -1)
    return np.where(np.ma.getmaskarray(labels), -1, codes).astype(np.int64)
