"""A logistic fit on Parquet files that are larger than the workers' memory, against dask-ml in the same run."""

import logging
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import dask_ml.linear_model
import numpy as np
import pandas as pd
from dask.distributed import Client
from timing import machine

import minigraph as mg
from minigraph.models import LogisticRegression

FILES, ROWS_PER_FILE, COLUMNS = 64, 250_000, 20
WORKERS, MEMORY_LIMIT = 2, 10**9
NAMES = [f"x{k}" for k in range(COLUMNS)]


def write_files(folder: Path) -> None:
    rng = np.random.default_rng(0)
    w = rng.standard_normal(COLUMNS) / 4
    for k in range(FILES):
        X = rng.standard_normal((ROWS_PER_FILE, COLUMNS))
        y = rng.random(ROWS_PER_FILE) < mg.sigmoid(X @ w + 0.3)
        pd.DataFrame(X, columns=NAMES).assign(y=y * 1.0).to_parquet(folder / f"{k}.parquet", use_dictionary=False)


def ours(table: Any) -> Any:
    return LogisticRegression().fit(table[NAMES], table["y"])


def theirs(table: Any) -> Any:
    """Of its solvers, Newton's takes the fewest passes. It has no penalty, although the class asks for a C."""
    data = table.to_dask_array(lengths=True)
    return dask_ml.linear_model.LogisticRegression(solver="newton", C=1e12).fit(data[:, :-1], data[:, -1])


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def measure(fit: Any, folder: Path) -> tuple[Any, str]:
    """Each rival gets a new cluster, so that the peak memory is its own."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with Client(n_workers=WORKERS, threads_per_worker=1, memory_limit=MEMORY_LIMIT, **local) as client:
        start = time.perf_counter()
        model = fit(dd.read_parquet(folder))
        seconds = time.perf_counter() - start
        peak = max(client.run(peak_bytes).values())
        spilled = sum(
            client.run(lambda dask_worker: dask_worker.data.cumulative_metrics["disk-write", "bytes"]).values()
        )
    return np.ravel(model.coef_), f"{seconds:.0f} s | {peak / 1e6:,.0f} MB | {spilled / 1e6:,.0f} MB"


def main() -> None:
    warnings.simplefilter("ignore")  # the peer's own
    print(machine("dask", "dask-ml"))
    size = FILES * ROWS_PER_FILE * (COLUMNS + 1) * 8
    print(
        f"{FILES * ROWS_PER_FILE:,} × {COLUMNS}, {size / 1e9:.1f} GB; {WORKERS} workers of {MEMORY_LIMIT / 1e9:g} GB\n"
    )
    print("| Fit | Time | Peak memory of a worker | Spilled to disk |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name))
        found = []
        for rival, fit in {"minigraph": ours, "dask-ml": theirs}.items():
            slopes, figures = measure(fit, Path(name))
            print(f"| {rival} | {figures} |", flush=True)
            found.append(slopes)
    np.testing.assert_allclose(*found, rtol=0, atol=1e-6)


if __name__ == "__main__":
    main()
