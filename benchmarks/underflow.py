"""Time a mixture of normals beside JAX, with its components near each other, and so far apart that terms underflow."""

from functools import partial

import jax
import numpy as np
from timing import machine, medians, readable, require_agreement

import minigraph as mg

jax.config.update("jax_enable_x64", True)
ROWS, COMPONENTS = 10_000, 4


def cost(xp, logsumexp, p, x):
    weight, mean, log_sd = p.reshape(3, COMPONENTS)
    each = weight - logsumexp(weight) - ((x[:, None] - mean) * xp.exp(-log_sd)) ** 2 / 2 - log_sd
    return -xp.mean(logsumexp(each, axis=1))


def rivals(derivative, p, x):
    ours = mg.compile(getattr(mg, derivative)(partial(cost, np, mg.logsumexp)), "native")
    theirs = jax.jit(getattr(jax, derivative)(partial(cost, jax.numpy, jax.nn.logsumexp)))
    on_device = jax.numpy.asarray(p), jax.numpy.asarray(x)
    return {"ours": lambda: [ours(p, x)], "theirs": lambda: [theirs(*on_device).block_until_ready()]}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| Compiled | Means apart by | minigraph | jax.jit | Ratio |\n|---|---|---|---|---|")
    for derivative in ("grad", "hessian"):
        for gap in (3, 30):
            means = gap * np.arange(COMPONENTS)
            p = np.concatenate([np.zeros(COMPONENTS), means, np.zeros(COMPONENTS)])
            both = rivals(derivative, p, rng.choice(means, ROWS) + rng.standard_normal(ROWS))
            require_agreement({name: run() for name, run in both.items()}, digits=9)
            own, peer = medians(both).values()
            print(f"| `{derivative}` | {gap} σ | {readable(own)} | {readable(peer)} | {peer / own:.1f}× |")
    print(f"\n{machine('numpy', 'llvmlite', 'jax')}")
