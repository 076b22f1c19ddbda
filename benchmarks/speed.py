"""Check that minigraph and its peers agree, time them in one run, print the table and draw the chart."""

import statistics
import subprocess
import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import autograd
import autograd.numpy as anp
import costs
import glum
import jax
import matplotlib.pyplot as plt
import numpy as np
import statsmodels.api as sm
import torch
from micrograd.engine import Value
from sklearn import linear_model
from timing import Rivals, machine, medians, readable, require_agreement, seconds
from workloads import WORKLOADS

import minigraph as mg
from minigraph.models import LinearRegression, LogisticRegression

CHART = Path(__file__).parents[1] / "docs/images/speed.png"
OURS = "minigraph"


class Result(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def race(work: str, rivals: Rivals, digits: int = 10, rounds: int = 7) -> Result:
    """Against the fastest of the peers."""
    require_agreement({name: run() for name, run in rivals.items()}, digits)
    times = medians(rivals, rounds)
    ours, peer = times.pop(OURS), min(times, key=times.__getitem__)
    return Result(work, ours, peer.strip(), times[peer])


def compiled(
    cost: Callable[..., Any], rows: int, columns: int, executor: Any = "auto", in_torch: bool = False
) -> Result:
    w, X, y = costs.sample(cost, rows, columns)
    f = mg.compile(mg.value_and_grad(cost), executor)
    rivals = {OURS: lambda: f(w, X, y), **costs.jax_rivals(cost, jax.device_put((w, X, y)))}
    if in_torch:
        rivals["torch.compile"] = costs.torch_rival(*map(torch.tensor, (w, X, y)))
    name = cost.__name__.replace("_", " ").capitalize() + (", NumPy executor" if executor == "numpy" else "")
    return race(f"{name}, {rows:,} × {columns}", rivals)


def hessian() -> Result:
    w, X, y = costs.sample(costs.logistic, 1_000_000, 20)
    f = mg.compile(mg.hessian(costs.logistic))
    peers = costs.jax_rivals(costs.logistic, jax.device_put((w, X, y)), lambda f: lambda *a: [jax.hessian(f)(*a)])
    return race("Logistic Hessian, 1,000,000 × 20", {OURS: lambda: [f(w, X, y)], **peers}, rounds=3)


def unscaled_columns() -> tuple[Any, Any, Any]:
    rng = np.random.default_rng(0)
    standard = rng.standard_normal((1_000_000, 20))
    z = standard @ rng.standard_normal(20) / 4 + 0.3
    X = (standard + 1) * np.logspace(-1, 3, 20)
    return X, (rng.random(len(z)) < mg.sigmoid(z)) * 1.0, z + rng.standard_normal(len(z))


def fits() -> Iterator[Result]:
    X, labels, y = unscaled_columns()
    with_ones, spread = sm.add_constant(X), X.std(0)

    def slopes(model: Any, target: Any) -> list[Any]:
        return [np.ravel(model.fit(X, target).coef_) * spread]

    def with_summary() -> list[Any]:
        return [LinearRegression().fit(X, y).summary().table["estimate"].to_numpy()[1:] * spread]

    # Each peer has the loosest power-of-ten tolerance that safely gives 8 digits here.
    newton = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)
    rivals = {
        OURS: lambda: slopes(LogisticRegression(), labels),
        "scikit-learn": lambda: slopes(newton, labels),
        "glum": lambda: slopes(glum.GeneralizedLinearRegressor(family="binomial", gradient_tol=1e-9), labels),
        "statsmodels": lambda: [
            sm.Logit(labels, with_ones, check_rank=False).fit(disp=0, tol=1e-3).params[1:] * spread
        ],
    }
    yield race("LogisticRegression fit, 1,000,000 × 20", rivals, digits=8, rounds=3)
    rivals = {OURS: with_summary, "scikit-learn": lambda: slopes(linear_model.LinearRegression(), y)}
    yield race("LinearRegression fit and summary, 1,000,000 × 20", rivals, digits=8, rounds=3)


def eager() -> Iterator[Result]:
    def chain(variable: Callable[[float], Any]) -> list[float]:
        x = total = variable(0.5)
        for _ in range(1000):
            total = total * 0.999 + x
        total.backward()
        return [x.grad]

    sys.setrecursionlimit(10_000)  # for micrograd
    yield race("Eager chain of 2,000 scalar ops", {OURS: lambda: chain(mg.Node), "micrograd": lambda: chain(Value)})

    def stabilised(w: Any, X: Any, y: Any) -> Any:
        z = anp.dot(X, w)
        return anp.mean(anp.logaddexp(0, z) - y * z)

    w, X, y = costs.sample(costs.logistic, 10_000, 20)
    ours, theirs, data = (
        mg.value_and_grad(costs.logistic),
        autograd.value_and_grad(stabilised),
        (mg.constant(X), mg.constant(y)),
    )
    yield race("Eager logistic, 10,000 × 20", {OURS: lambda: ours(w, *data), "autograd": lambda: theirs(w, X, y)})


def python_loop(step: Callable[..., Any], state: Any, count: int) -> Any:
    for t in range(count):
        state = step(state, t)
    return state


def scan(step: Callable[..., Any], state: Any, count: int) -> Any:
    return jax.lax.scan(lambda state, t: (step(state, t), None), state, np.arange(count))[0]


def graph(name: str) -> Result:
    """Compiled against JAX. Eager against autograd, and the NumPy executor against eager, are printed beside it."""
    cost, *args = WORKLOADS[name]()
    f, on_device = mg.value_and_grad(partial(cost, np, python_loop)), jax.device_put(args)
    jitted = jax.jit(jax.value_and_grad(partial(cost, jax.numpy, scan)))
    rivals = {
        OURS: partial(mg.compile(f), *args),
        "jax.jit": lambda: jax.block_until_ready(jitted(*on_device)),
        "eager": partial(f, *args),
        "autograd": partial(autograd.value_and_grad(partial(cost, anp, python_loop)), *args),
        "numpy": partial(mg.compile(f, "numpy"), *args),
    }
    first = [seconds(rivals[rival]) for rival in (OURS, "jax.jit")]
    rivals[OURS] = partial(mg.compile(f, "native"), *args)  # where "auto" arrives after enough calls
    require_agreement({rival: jax.tree.leaves(run()) for rival, run in rivals.items()}, digits=9)
    t = medians(rivals, rounds=3)
    ratios = (
        f"{a / b:.1f}×" for a, b in [(t["jax.jit"], t[OURS]), (t["eager"], t["numpy"]), (t["autograd"], t["eager"])]
    )
    print(f"| {name} | {readable(t[OURS])} | {' | '.join(ratios)} | {first[0]:.2f} s, {first[1]:.2f} s |", flush=True)
    return Result(name, t[OURS], "jax.jit", t["jax.jit"])


FIRST_CALL = """
import time, costs, jax, minigraph as mg
args = costs.sample(costs.logistic, {rows}, 20)
on_device = jax.block_until_ready(jax.device_put(args))
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def first_call(rows: int) -> Result:
    """In a new process each time, so loading LLVM counts against us."""
    calls = (
        "mg.compile(mg.value_and_grad(costs.logistic))(*args)",
        "costs.jax_rivals(costs.logistic, on_device)['jax.jit']()",
    )
    commands = [[sys.executable, "-c", FIRST_CALL.format(rows=rows, call=call)] for call in calls]
    runs = [[float(subprocess.check_output(c, cwd=Path(__file__).parent)) for c in commands] for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*runs, strict=True))
    return Result(f"First call, {rows:,} × 20", ours, "jax.jit", theirs)


def results() -> Iterator[Result]:
    yield compiled(costs.logistic, 1_000_000, 20, in_torch=True)
    yield from (compiled(costs.logistic, *size) for size in ((10_000, 20), (500_000, 100), (100, 2)))
    yield compiled(costs.logistic, 1_000_000, 20, "numpy")
    yield compiled(costs.least_squares, 777_777, 13)
    yield compiled(costs.poisson, 300_001, 7)
    yield compiled(costs.huber, 654_321, 31)
    yield compiled(costs.softmax, 200_003, 17)
    yield hessian()
    yield from fits()
    yield from eager()
    yield from map(first_call, (10_000, 1_000_000))


def extra_memory(run: Callable[[], Any], X: Any) -> str:
    run()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{100 * peak / X.nbytes:.2g}% of X"


def print_scaling() -> None:
    print("\n| Rows × 20 | Cost and gradient | A row | Against one `X @ w` |\n|---|---|---|---|")
    f = mg.compile(mg.value_and_grad(costs.logistic))
    for rows in (100_000, 1_000_000, 10_000_000):
        args = costs.sample(costs.logistic, rows, 20)
        ours, floor = medians({OURS: lambda a=args: f(*a), "floor": lambda a=args: a[1] @ a[0]}, 3).values()
        print(f"| {rows:,} | {readable(ours)} | {ours / rows * 1e9:.1f} ns | {ours / floor:.2f}× its time |")
    X, labels, y = unscaled_columns()
    in_numpy = mg.compile(mg.value_and_grad(costs.logistic), "numpy")
    print("\n| 1,000,000 × 20 | Extra memory |\n|---|---|")
    for name, run in {
        "Cost and gradient": lambda: f(np.zeros(20), X, labels),
        "The same, NumPy executor": lambda: in_numpy(np.zeros(20), X, labels),
        "LogisticRegression fit": lambda: LogisticRegression().fit(X, labels),
        "LinearRegression fit": lambda: LinearRegression().fit(X, y),
    }.items():
        print(f"| {name} | {extra_memory(run, X)} |")


def draw(found: list[Result]) -> None:
    figure, ax = plt.subplots(figsize=(9, 0.32 * len(found) + 0.9), layout="constrained")
    colours = ["#2a6fb0" if r.ratio >= 1 else "#c8553d" for r in found]
    bars = ax.barh([r.work for r in found], [r.ratio - 1 for r in found], left=1, color=colours)
    for bar, r in zip(bars, found, strict=True):
        ax.text(max(r.ratio, 1) * 1.03, bar.get_center()[1], f"{r.ratio:.1f}× {r.peer}", va="center", fontsize=9)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="the fastest peer's time ÷ minigraph's", ylim=(len(found) - 0.4, -0.6))
    ax.set_xticks(ticks := [0.5, 1, 2, 4, 8, 16], [f"{tick:g}×" for tick in ticks])
    ax.set_xlim(min(0.9, *(r.ratio / 1.1 for r in found)), 2 * max(r.ratio for r in found))
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=90)


def main() -> None:
    warnings.simplefilter("ignore")  # the peers' own
    print(machine("numpy", "llvmlite", "jax", "torch", "scikit-learn", "glum", "statsmodels", "autograd"))
    print("\n| Work | minigraph | Fastest peer | Its time | Ratio |\n|---|---|---|---|---|")
    found = []
    for r in results():
        print(f"| {r.work} | {readable(r.ours)} | {r.peer} | {readable(r.theirs)} | {r.ratio:.1f}× |", flush=True)
        found.append(r)
    print("\n| Graph | Compiled | Against JAX | NumPy executor against eager | Eager against autograd | First call |")
    print("|---|---|---|---|---|---|")
    found += map(graph, WORKLOADS)
    print_scaling()
    draw(found)


if __name__ == "__main__":
    main()
