"""Time rivals in turns, so that a change in the machine's speed falls on all of them alike."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

Rivals = Mapping[str, Callable[[], Any]]
BURST_SECONDS, REST_SECONDS = 0.25, 0.15


def seconds(run: Callable[[], Any], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - start) / repeats


def medians(rivals: Rivals, rounds: int = 7) -> dict[str, float]:
    """Each rival's median time for one call, over bursts of calls. A first round warms up and is not counted."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for turn in range(rounds + 1):
        for name, run in rivals.items():
            time.sleep(REST_SECONDS)  # the last rival's threads spin for a while before they sleep
            burst, repeats = [], 1
            deadline = time.perf_counter() + BURST_SECONDS
            while time.perf_counter() < deadline:
                burst.append(seconds(run, repeats))
                repeats = max(1, int(1e-3 / burst[-1]))
            times[name] += burst if turn else []
    return {name: statistics.median(found) for name, found in times.items()}


def require_agreement(answers: Mapping[str, Any], digits: int) -> None:
    """Each answer is a sequence of numbers and arrays, compared with the first rival's."""
    (_, reference), *others = answers.items()
    for name, answer in others:
        for ours, theirs in zip(reference, answer, strict=True):
            tolerance = 10.0**-digits * np.abs(ours).max()
            np.testing.assert_allclose(np.asarray(theirs), ours, rtol=0, atol=tolerance, err_msg=name)


def readable(duration: float) -> str:
    scale, unit = (1e6, "µs") if duration < 1e-3 else (1e3, "ms") if duration < 1 else (1, "s")
    return f"{duration * scale:.3g} {unit}"


def machine(*packages: str) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    model = next((line.partition(":")[2].strip() for line in lines if "model name" in line), platform.processor())
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"{model}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}"
