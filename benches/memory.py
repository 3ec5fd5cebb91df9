"""Peak memory of `TheilSen.fit` beyond its input, in bytes a row. Needs Linux's /proc."""

import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from fastrobust import TheilSen
from matrices import standard
from report import print_table


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def bytes_per_row(rows: int, decimals: int) -> str:
    X, y = (values.round(decimals) for values in standard(np.random.default_rng(0), rows))
    before = kilobytes("VmRSS")
    # Resets the high-water mark.
    Path("/proc/self/clear_refs").write_text("5")
    TheilSen().fit(X, y)
    return f"{(kilobytes('VmHWM') - before) * 1024 / rows:.0f}"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print_table(
            ["rows", "smooth", "two decimals", "integers"],
            (
                [f"{rows:,}", *pool.map(bytes_per_row, [rows] * 3, [15, 2, 0])]
                for rows in (10**6, 10**7)
            ),
        )
