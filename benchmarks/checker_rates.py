"""How often gradcheck misses a bug, raises a false alarm, or declines to judge.

Each function is a random network of one to three layers, with its gradient written out by the chain rule in plain
NumPy. Its input and its output are each scaled by a power of ten from 1e-12 to 1e12. It is checked twice: as it is,
and with one planted bug.

    python benchmarks/checker_rates.py [number of functions] [first seed]
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

import minigraph as mg

Array = Any
Rule = Callable[[Array], Array]

SMOOTH: list[tuple[Rule, Rule]] = [
    (np.sin, np.cos),
    (np.tanh, lambda u: 1 - np.tanh(u) ** 2),
    (expit, lambda u: expit(u) * (1 - expit(u))),
    (np.arctan, lambda u: 1 / (1 + u * u)),
    (lambda u: np.exp(u / 2) - 1, lambda u: np.exp(u / 2) / 2),
    (lambda u: np.log(1 + np.exp(u)), expit),
    (lambda u: np.log(1 + u * u), lambda u: 2 * u / (1 + u * u)),
    (lambda u: np.sqrt(1 + u * u), lambda u: u / np.sqrt(1 + u * u)),
    (lambda u: u**3 / 3 + u, lambda u: u * u + 1),
]
KINKED: list[tuple[Rule, Rule]] = [
    (np.abs, np.sign),
    (lambda u: np.maximum(u, 0), lambda u: u > 0),
    (lambda u: np.clip(u, -1, 1), lambda u: abs(u) < 1),
]
KINDS = [
    "smooth",
    "kinked",
    "near a pole",
    "fast waves",
    "large offset",
    "cancelling",
    "float32 data",
    "float32 result",
    "100 to 1,000 inputs",
]
BUGS = ["sign", "factor", "0.1% off", "entry dropped", "entry's sign", "swapped", "missing term", "wrong rule"]


@dataclass(frozen=True)
class Network:
    layers: list[tuple[Array, Array, Rule, Rule]]
    readout: Array
    unit: float  # of x
    scale: float  # of f
    added: float
    removed: float
    dtype: type | None  # forced on the results

    def __call__(self, x: Array) -> Array:
        u = x / self.unit
        for weights, bias, activation, _ in self.layers:
            u = activation(weights @ u + bias)
        return np.asarray(self.scale * (self.added + self.readout @ u - self.removed), self.dtype)

    def gradient(self, x: Array) -> Array:
        u, chain = x / self.unit, []
        for weights, bias, activation, slope in self.layers:
            z = weights @ u + bias
            chain.append(slope(z)[:, None] * weights)
            u = activation(z)
        gradient = self.readout
        for step in reversed(chain):
            gradient = gradient @ step
        return np.asarray(self.scale * gradient / self.unit, self.dtype)


def generated(kind: str, rng: np.random.Generator) -> tuple[Network, Array]:
    dtype = np.float32 if kind.startswith("float32") else np.float64
    size = int(rng.integers(100, 1001) if kind.endswith("inputs") else rng.integers(1, 7))
    u = rng.normal(size=size)
    u[rng.random(size) < 0.05] = 0
    layers = []
    if kind == "near a pole":
        distance = 10 ** rng.uniform(-8, 0, size)
        layers.append((np.eye(size), distance - u, lambda z: np.log(z) / 10, lambda z: 0.1 / z))
    if kind == "fast waves":
        layers.append((np.diag(10 ** rng.uniform(1, 6, size)), np.zeros(size), np.sin, np.cos))
    for _ in range(rng.integers(1, 4 - len(layers))):
        rules = KINKED if kind == "kinked" and (not layers or rng.random() < 0.5) else SMOOTH
        width = int(rng.integers(2, 7))
        weights, bias = rng.normal(size=(width, size)) / size**0.5, rng.normal(size=width)
        if kind == "kinked" and not layers:
            bias[0] = rng.choice([-1, 1]) * 10 ** rng.uniform(-8, 0) - weights[0] @ u
        layers.append((weights.astype(dtype), bias.astype(dtype), *rules[rng.integers(len(rules))]))
        size = width
    unit, scale = (10.0 ** int(power) for power in rng.integers(-12, 13, 2))
    added = float(10 ** rng.uniform(2, 7)) if kind in ("large offset", "cancelling") else 0.0
    removed = added if kind == "cancelling" else 0.0
    readout, forced = rng.normal(size=size).astype(dtype), dtype if kind == "float32 result" else None
    return Network(layers, readout, unit, scale, added, removed, forced), (u * unit).astype(dtype)


def with_bug(bug: str, network: Network, x: Array, rng: np.random.Generator) -> Rule:
    right, entries = network.gradient, np.arange(len(x))
    chosen = entries == rng.integers(len(x))
    factor = float(rng.choice([0.5, 2, 20]))
    weight = float(10 ** rng.uniform(-3, 0) * abs(right(x)).max() / network.unit)
    *rest, (weights, bias, activation, _) = network.layers
    misruled = replace(network, layers=[*rest, (weights, bias, activation, activation)])
    return {
        "sign": lambda x: -right(x),
        "factor": lambda x: factor * right(x),
        "0.1% off": lambda x: 1.001 * right(x),
        "entry dropped": lambda x: right(x) * ~chosen,
        "entry's sign": lambda x: np.where(chosen, -right(x), right(x)),
        "swapped": lambda x: np.roll(right(x), 1),
        "missing term": lambda x: right(x) - weight * x,
        "wrong rule": misruled.gradient,
    }[bug]


@np.errstate(all="ignore")
def trial(seed: int) -> tuple[str, Any, Any]:
    """The kind of function, and the reports on its true gradient and on a wrong one."""
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    while True:
        network, x = generated(kind, rng)
        right, wrong = network.gradient(x), with_bug(str(rng.choice(BUGS)), network, x, rng)
        # A slip that happens to leave the gradient as it was, such as swapping its only entry, is no bug.
        if np.isfinite([*right, *wrong(x)]).all() and not np.allclose(wrong(x), right, rtol=9e-4, atol=0):
            return kind, mg.gradcheck(network, x, network.gradient), mg.gradcheck(network, x, wrong)


def main(count: int = 4500, first: int = 0) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    digits = defaultdict(list)
    for kind, right, wrong in map(trial, range(first, first + count)):
        for row in (kind, "all"):
            tallies[row].update(["functions", f"right {right.verdict}", f"wrong {wrong.verdict}"])
            digits[row] += [right.digits] * bool(right)
    print("| Functions | Number | False alarms | Misses | Inconclusive, right | Inconclusive, wrong | Median digits |")
    print("|---" * 7 + "|")
    for row in (*KINDS, "all"):
        tally, total = tallies[row], tallies[row]["functions"]
        doubts = " | ".join(f"{tally[f'{claim} inconclusive'] / total:.1%}" for claim in ("right", "wrong"))
        errors = f"{tally['right fail']} | {tally['wrong pass']}"
        print(f"| {row} | {total:,} | {errors} | {doubts} | {np.median(digits[row]):.0f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
