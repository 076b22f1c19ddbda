"""What the printed backward pass could lose to an underflow. Unlike the engine, it has no wide pass.

A product that underflows loses less than 5e-324, which matters only if later factors are huge: in `p * q * y`, that is
y. Those factors are the underflow's *gain*, and the code looks at their sizes when it runs. If they are few, a guard
does that before the backward pass. Otherwise a line goes through `nudge`, and the helper `refusing_underflow` tries
whether what may have been lost there matters.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ... import ops
from ..formula.tree import Count, Formula, Number, Symbol, is_call
from .bounds import UNREPORTED, Bound, Bounds, bound_of_sum, to_look_up
from .forward import ASSERTED, Forward
from .magnitudes import Magnitude
from .printing import python
from .statements import Statement

MOST_DIGITS = 84  # of a gain, so that less than 1e-240 is lost
MOST_GUARDED = 6  # factors in a gain
LARGE = 10.0 ** (MOST_DIGITS // MOST_GUARDED)  # the least that a guard allows a factor
ADVICE = "If this raises, use grad"


class Underflows:
    """The checks of a backward pass, or of one round of it."""

    def __init__(self, forward: Forward) -> None:
        self.identifiers, self.magnitudes = forward.identifiers, forward.hazards.magnitudes
        self.bounds = Bounds(forward)
        self.has_large_values = any(map(_is_large, forward.hazards.values.values()))
        self.must_always_try = False  # as NumPy does not report every underflow that has been nudged

    def assign(self, name: str, terms: Sequence[Formula], accumulates: bool = False) -> None:
        """Note that the name is given the sum of these terms, or has it added."""
        earlier = [self.bounds.lines[name]] if accumulates and name in self.bounds.lines else []
        self.bounds.lines[name] = bound_of_sum([*earlier, *map(self.bounds.of, terms)])

    def factors(self, name: str) -> list[Formula]:
        """Return the factors of the line's gain."""
        return to_look_up(self.bounds.lines[name].gain)

    def outgrows_guard(self, name: str) -> bool:
        """Return whether a guard could not look up the line's gain, or would refuse numbers that are in use."""
        factors = self.factors(name)
        if len(factors) > MOST_GUARDED or any(map(self.bounds.holds_gradient, factors)):
            return True
        if factors and (self.has_large_values or any(isinstance(x, Number) and x.value > LARGE for x in factors)):
            return True
        return self._is_unreported(name) and any(map(self._may_be_large, factors))  # as that guard is an `assert`

    def _is_unreported(self, name: str) -> bool:
        return UNREPORTED in (self.bounds.lines[name].gain or ())

    def _may_be_large(self, factor: Formula) -> bool:
        divides = any(is_call(part, ops.div, ops.inv_op, ops.power) for part in factor.parts())
        return divides or self.magnitudes.magnitude(factor) is Magnitude.HUGE

    def reads(self, f: Formula, symbol: Symbol) -> bool:
        """Return whether the formula, or the nudge of it, reads the symbol."""
        return any(symbol in x.parts() for x in (f, *to_look_up(self.bounds.of(f).gain)))

    def enter_loop(self, seeds: Iterable[Formula]) -> None:
        for g in seeds:
            if isinstance(g, Symbol) and not isinstance(g, Count):
                self.bounds.lines[g.name] = Bound(Counter())

    def leave_loop(self, inner: "Underflows") -> None:
        """Take note of the lines that a loop has changed, and of what it needs of the whole function."""
        self.must_always_try |= inner.must_always_try
        self.bounds.may_hide_overflow |= inner.bounds.may_hide_overflow
        for name in self.bounds.lines.keys() & inner.bounds.lines.keys():
            self.bounds.lines[name] = bound_of_sum(
                [self.bounds.lines[name], Bound(Counter(), inner.bounds.lines[name].gain)]
            )
            self.bounds.changed_in_loops.add(name)

    def nudge(self, name: str, row: str = "") -> list[Statement]:
        """Return the line that nudges a gradient, if that can have underflowed. Later lines need not check it again."""
        size, gain = self.bounds.lines[name]
        if gain is None:
            return []
        self.must_always_try |= UNREPORTED in gain
        self.bounds.lines[name] = Bound(size)
        arguments = ", ".join([name + row, *map(python, to_look_up(gain))])
        return [Statement((name,), f"{name}{row} = nudge({arguments})")]

    def guards(self, results: Iterable[str]) -> list[Statement]:
        """Return the statements that refuse an overflow or an underflow which could make the results wrong."""
        found = []
        if self.bounds.may_hide_overflow:
            found.append(Statement((ASSERTED,), "np.seterr(over='raise')", f"an overflow could end as 0. {ADVICE}"))
        at_risk = list(filter(self.factors, results))
        if unreported := list(filter(self._is_unreported, at_risk)):
            text = f"assert not {self._any_is_large(unreported)}, 'an underflow could be multiplied up again: use grad'"
            found.append(Statement((ASSERTED,), text, is_guard=True))
        if others := [name for name in at_risk if name not in unreported]:
            text = f"if {self._any_is_large(others)}:\n    np.seterr(under='raise')"
            found.append(
                Statement((ASSERTED,), text, f"an underflow could be multiplied up again. {ADVICE}", is_guard=True)
            )
        return found

    def _any_is_large(self, names: list[str]) -> str:
        """Return the test for a factor that is too large, in the gains of these lines."""
        gains = list(map(self.factors, names))
        listed = list(dict.fromkeys(python(x) for gain in gains for x in gain))
        limit = f"10 ** {MOST_DIGITS // max(map(len, gains))}"
        if len(listed) == 1:
            return f"np.any(np.abs({listed[0]}) > {limit})"
        x = self.identifiers.like("factor")
        return f"any([np.any(np.abs({x}) > {limit}) for {x} in [{', '.join(listed)}]])"


def _is_large(value: np.ndarray) -> bool:
    """Return whether an entry is large, or all are so small that their reciprocals are."""
    largest = np.max(np.abs(np.asarray(value, float)), initial=0, where=np.isfinite(value))
    return bool(largest > LARGE or 0 < largest < 1 / LARGE)
