"""What the printed backward pass could lose to an underflow. Unlike the engine, it has no loss scale.

A product that underflows loses less than 5e-324, which matters only if later factors are huge: in `p * q * y`, that is
y. Those factors are the underflow's *gain*, and the code looks at their sizes when it runs. Mostly a guard does that,
before the backward pass, and makes NumPy raise at any underflow. Where harmless ones are common and the guard would
refuse too much, a line goes through `nudge`, for the helper `refusing_underflow` to try whether they matter.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..formula.tree import Count, Formula, Symbol
from .bounds import UNKNOWN, Bound, Bounds, Factors, bound_of_sum
from .forward import ASSERTED, Forward
from .printing import python
from .statements import Statement

MOST_DIGITS = 84  # of a gain, so that less than 1e-240 is lost
FEW_FACTORS = 6  # in a gain, each of which may then be 1e14
MOST_GUARDED = 28  # factors, each of which may be 1e3
ADVICE = "If this raises, use grad"


class Underflows:
    """The checks of a backward pass, or of one round of it."""

    def __init__(self, forward: Forward) -> None:
        self.identifiers, self.bounds = forward.identifiers, Bounds(forward)
        self.lines = self.bounds.lines
        self.must_raise = False  # whatever the sizes are

    def assign(self, name: str, terms: Sequence[Formula], accumulates: bool = False) -> None:
        """Note that the name is given the sum of these terms, or has it added."""
        earlier = [self.lines[name]] if accumulates and name in self.lines else []
        self.lines[name] = bound_of_sum([*earlier, *map(self.bounds.of, terms)])

    def gain_of(self, name: str) -> Factors:
        return self.lines[name].gain or Counter()

    def outgrows_guard(self, name: str) -> bool:
        """Return whether the line's gain has many factors, or one that only the backward pass computes."""
        return self.gain_of(name).total() > FEW_FACTORS or any(map(self.bounds.is_line, self.gain_of(name)))

    def reads(self, f: Formula, symbol: Symbol) -> bool:
        """Return whether the formula, or the check of it, reads the symbol."""
        return symbol in f.parts() or symbol in (self.bounds.of(f).gain or ())

    def enter_loop(self, seeds: Iterable[Formula]) -> None:
        self.lines |= {g.name: Bound(Counter()) for g in seeds if isinstance(g, Symbol) and not isinstance(g, Count)}

    def leave_loop(self, inner: "Underflows") -> None:
        """Take note of the lines that a loop has changed, and of what it needs of the guard."""
        self.must_raise |= inner.must_raise
        self.bounds.may_hide_overflow |= inner.bounds.may_hide_overflow
        for name in self.lines.keys() & inner.lines.keys():
            self.lines[name] = bound_of_sum([self.lines[name], Bound(Counter([UNKNOWN]), inner.lines[name].gain)])

    def check(self, name: str, are_common: bool, row: str = "") -> list[Statement]:
        """Return the nudge for the line, if underflows `are_common`, and else have any raise. Its gain is then done."""
        size, gain = self.lines[name]
        self.lines[name] = Bound(size)
        if gain is None:
            return []
        if not are_common or UNKNOWN in gain:
            self.must_raise = True
            return []
        arguments = ", ".join([name + row, *map(python, gain.elements())])
        return [Statement((name,), f"{name}{row} = nudge({arguments})")]

    def guard(self, results: Iterable[str]) -> list[Statement]:
        """Return what makes NumPy raise at an overflow or an underflow that could make the results wrong."""
        found = []
        if self.bounds.may_hide_overflow:
            found.append(Statement((ASSERTED,), "np.seterr(over='raise')", f"an overflow could end as 0. {ADVICE}"))
        gains = list(filter(None, map(self.gain_of, results)))
        if gains or self.must_raise:
            text = self._if_large(gains) + "np.seterr(under='raise')"
            found.append(Statement((ASSERTED,), text, f"an underflow could be multiplied up again. {ADVICE}"))
        return found

    def _if_large(self, gains: list[Factors]) -> str:
        """Return the `if` for a gain that is too large, or nothing if the code cannot tell."""
        factors = dict.fromkeys(x for gain in gains for x in gain)
        most = max((gain.total() for gain in gains), default=0)
        if self.must_raise or most > MOST_GUARDED or UNKNOWN in factors or any(map(self.bounds.is_line, factors)):
            return ""
        x, listed = self.identifiers.like("factor"), ", ".join(map(python, factors))
        return f"if any([np.any(np.abs({x}) > 10 ** {MOST_DIGITS // most}) for {x} in [{listed}]]):\n    "
