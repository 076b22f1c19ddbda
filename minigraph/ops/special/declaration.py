"""How a function of `scipy.special` becomes an op. SciPy is imported when a kernel first runs."""

from functools import partial
from importlib import import_module
from typing import Any

from ...core import Elementwise, Options, Rule, div
from ...core.graph import AnyNode
from ..base.kinds import apply_without_rewrite
from ..base.operands import FLOAT64
from ..base.registry import implements
from ..base.scope import Refusal

Quotient = tuple[Any, Any]  # a numerator and a denominator


def scipy_kernel(name: str) -> Rule:
    return lambda *args: getattr(import_module("scipy.special"), name)(*args)


class Special(Elementwise):
    """The ufunc of this name. An input with no rule, such as a Bessel function's order, must be a constant."""

    def __init__(self, name: str, *partials: Rule | None, **facts: Any) -> None:
        super().__init__(name, scipy_kernel(name), *partials, **facts)
        implements(f"special.{name}")(self)

    def record(self, inputs: tuple[AnyNode, ...], options: Options, rewrite: bool = True) -> AnyNode:
        for i, source in enumerate(inputs):
            if source.requires_grad and not self.rules[i]:
                raise Refusal(
                    f"minigraph cannot differentiate {self.name} in its argument {i + 1}. Pass a constant there, or "
                    "node.detach() if no gradient should flow through it."
                )
        return super().record(inputs, options, rewrite)


class SpecialWithFractions(Special):
    """A ufunc whose rules each give a numerator and a denominator. They run in float64, as their terms may cancel."""

    def __init__(self, name: str, *rules: Rule | None, **facts: Any) -> None:
        fractions = {i: partial(self._in_float64, rule) for i, rule in enumerate(rules) if rule}
        partials = (rule and partial(_divided, fractions[i]) for i, rule in enumerate(rules))
        super().__init__(name, *partials, fractions=fractions, **facts)

    def _in_float64(self, rule: Rule, out: Any, *inputs: Any) -> Any:
        inputs = tuple(map(as_float64, inputs))
        return rule(out if out.dtype == FLOAT64 else apply_without_rewrite(self, *inputs), *inputs)


def _divided(fraction: Rule, *operands: Any) -> Any:
    return apply_without_rewrite(div, *fraction(*operands))


def as_float64(x: Any) -> Any:
    return x.astype(FLOAT64, copy=False)
