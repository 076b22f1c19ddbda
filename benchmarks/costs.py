"""The costs: as the textbook prints them for minigraph, and in the best hand-stabilised forms for the peers."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import minigraph as mg

jax.config.update("jax_enable_x64", True)


def logistic(w: Any, X: Any, y: Any) -> Any:
    a = mg.sigmoid(X @ w)
    return -mg.mean(y * mg.log(a) + (1 - y) * mg.log(1 - a))


def least_squares(w: Any, X: Any, y: Any) -> Any:
    return mg.mean((X @ w - y) ** 2) / 2


def poisson(w: Any, X: Any, y: Any) -> Any:
    rate = mg.exp(X @ w)
    return mg.mean(rate - y * mg.log(rate))


def huber(w: Any, X: Any, y: Any) -> Any:
    r = X @ w - y
    return mg.mean(mg.where(abs(r) <= 1, r**2 / 2, abs(r) - 0.5))


def softmax(W: Any, X: Any, Y: Any) -> Any:
    return -mg.mean(mg.sum(Y * mg.log(mg.softmax(X @ W)), axis=1))


def _of_logits(loss: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda w, X, y: loss(X @ w, y).mean()


# Where there are several forms, all are timed and the fastest counts.
IN_JAX = {
    logistic: [
        _of_logits(lambda z, y: jnp.logaddexp(0, z) - y * z),
        _of_logits(lambda z, y: jnp.maximum(z, 0) - y * z + jnp.log1p(jnp.exp(-jnp.abs(z)))),
    ],
    least_squares: [_of_logits(lambda z, y: (z - y) ** 2 / 2)],
    poisson: [_of_logits(lambda z, y: jnp.exp(z) - y * z)],
    huber: [_of_logits(lambda z, y: jnp.where(jnp.abs(z - y) <= 1, (z - y) ** 2 / 2, jnp.abs(z - y) - 0.5))],
    softmax: [_of_logits(lambda Z, Y: -(Y * jax.nn.log_softmax(Z)).sum(1))],
}


def logistic_in_torch(w: Any, X: Any, y: Any) -> Any:
    return torch.nn.functional.binary_cross_entropy_with_logits(X @ w, y)


def sample(cost: Callable[..., Any], rows: int, columns: int, classes: int = 5) -> tuple[Any, Any, Any]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    w = rng.standard_normal((columns, classes) if cost is softmax else columns) / columns**0.5
    if cost is softmax:
        return w, X, np.eye(classes)[rng.integers(classes, size=rows)]
    draw = {logistic: lambda: rng.random(rows) < 0.5, poisson: lambda: rng.poisson(2, rows)}
    return w, X, draw.get(cost, lambda: rng.standard_normal(rows))().astype(float)


def jax_rivals(cost: Callable[..., Any], arrays: Any, transform: Any = jax.value_and_grad) -> dict[str, Any]:
    def rival(form: Any) -> Callable[[], Any]:
        jitted = jax.jit(transform(form))

        def run() -> Any:
            result = jitted(*arrays)
            result[-1].block_until_ready()
            return result

        return run

    return {"jax.jit" + " " * k: rival(form) for k, form in enumerate(IN_JAX[cost])}


def torch_rival(w: Any, X: Any, y: Any) -> Callable[[], Any]:
    compiled, w = torch.compile(logistic_in_torch, dynamic=False), w.requires_grad_()

    def run() -> Any:
        value = compiled(w, X, y)
        (slope,) = torch.autograd.grad(value, w)
        return value.detach().numpy(), slope.numpy()

    return run
