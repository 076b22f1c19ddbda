"""How a function of `scipy.special` becomes an op. SciPy is imported when a kernel first runs."""

from importlib import import_module
from typing import Any

from ...core import Elementwise, Options, Rule, div
from ...core.graph import AnyNode
from ..base.kinds import apply_without_rewrite
from ..base.registry import implements
from ..base.scope import Refusal


def scipy_kernel(name: str) -> Rule:
    return lambda *args: getattr(import_module("scipy.special"), name)(*args)


class AsFraction:
    """A partial whose rule gives a numerator and a denominator, which backprop applies one after the other."""

    def __init__(self, fraction: Rule) -> None:
        self.fraction = fraction

    def __call__(self, out: Any, *inputs: Any) -> Any:
        return apply_without_rewrite(div, *self.fraction(out, *inputs))


class Special(Elementwise):
    """The ufunc of this name. An input with no rule, such as a Bessel function's order, must be a constant."""

    def __init__(self, name: str, *partials: Rule | None, **facts: Any) -> None:
        fractions = {i: rule.fraction for i, rule in enumerate(partials) if isinstance(rule, AsFraction)}
        facts.setdefault("fractions", fractions)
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
