"""The textbook's 1 − a, for a sigmoid's result, and 1 − tanh². They lose their digits as the unit saturates.

So the backward pass is worked out with σ(−z) and 1/cosh², as backprop does. The textbook's form becomes a comment, but
a cross-entropy's a − y is so much shorter that it runs wherever it can.
"""

from typing import NamedTuple

from ... import ops
from ..formula.algebra import broadcast, factors, without_broadcast
from ..formula.cancel import length
from ..formula.sums import is_softmax
from ..formula.textbook import multiplied_out
from ..formula.tidy import tidy
from ..formula.tree import ONE, Call, Formula, Number, call, is_call, is_function, rewrite_parts
from .forward import Forward
from .printing import python
from .simplify import shortest
from .statements import Statement

SATURATED = Number(0.9999)  # up to which 1 − a keeps twelve digits


class ShortForm(NamedTuple):
    """A gradient that is spelled with 1 − a, for each a of the `activations`."""

    formula: Formula
    activations: list[Formula]

    def fallback(self, name: str, exact: Formula) -> Statement:
        """Return the statement that assigns the exact form instead, if an activation is near 1."""
        tests = [call(ops.greater, a, SATURATED) for a in self.activations]
        condition = " or ".join(f"np.any({python(test)})" if test.shape else python(test) for test in tests)
        return Statement((name,), f"if {condition}:\n    {name} = {python(exact)}", "the same, but nothing cancels")


class Textbook:
    """The textbook's spellings of the gradients that follow a forward pass."""

    def __init__(self, forward: Forward) -> None:
        self.names = forward.names
        self.data = {formula for node, formula in forward.arguments.items() if not node.requires_grad}

    def short_form(self, g: Formula) -> ShortForm | None:
        """Return g with the two paths through a cross-entropy added up to a − y, if it has them."""
        if not (complements := self._complements(g)):
            return None
        spelled = rewrite_parts(g, lambda f: call(ops.sub, ONE, complements[f]) if f in complements else f)
        short = shortest(multiplied_out(tidy(spelled)), self.names)
        return ShortForm(short, list(complements.values())) if length(short) < length(g) else None

    def comment(self, g: Formula) -> str:
        """Return how a textbook prints g, if that differs."""
        sums = [x for x in g.parts() if is_call(x, ops.sum_op) and x.args[0] in self.data]
        if len(sums) == 1 and any(map(is_softmax, g.parts())):  # the code does not assume that labels add up to 1
            short = tidy(rewrite_parts(g, lambda part: broadcast(ONE, part.shape) if part == sums[0] else part))
            return f"{python(short)} if the labels add up to 1"
        on_paper = rewrite_parts(g, self._slope_on_paper)
        return "" if on_paper == g else f"{python(on_paper)} on paper"

    def _complements(self, g: Formula) -> dict[Formula, Formula]:
        """Return σ(z) for each σ(−z) in g, if σ(z) has a name or is there too."""
        present = dict.fromkeys(g.parts())
        functions = (x for x in present if isinstance(x, Call) and is_function(x.op))
        inner = {part for x in functions for arg in x.args for part in arg.parts()}  # a log would need their digits
        found = {}
        for f in (x for x in present if is_call(x, ops.sigmoid) and x not in inner):
            other = _mirrored(f)
            if other in self.names or (other in present and factors(without_broadcast(f.args[0]))[0] < 0):
                found[f] = self.names.get(other, other)
        return found

    def _slope_on_paper(self, f: Formula) -> Formula:
        """Return the slope of a tanh or a sigmoid in terms of its result, if that has a name."""
        match f:
            case Call(ops.tanh_slope, (z,)) if a := self.names.get(call(ops.tanh, z)):
                return call(ops.sub, ONE, call(ops.square, a))
            case Call(ops.mul, (rest, Call(ops.sigmoid) as last)):
                if (a := self.names.get(_mirrored(last))) in factors(rest)[1]:
                    return call(ops.mul, rest, call(ops.sub, ONE, a))
        return f


def _mirrored(sigmoid: Formula) -> Formula:
    return call(ops.sigmoid, tidy(call(ops.neg, sigmoid.args[0])))
