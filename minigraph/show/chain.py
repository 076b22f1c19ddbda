"""The chain rule between boxes, as formulas. Each comes from running an op's own rule on stand-ins for its inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from .. import ops
from ..core.node import Node, constant
from ..ops import Composite, count
from ..ops.inplace import noted
from .algebra import bare, factors, fitted, product, spelled, total
from .cancel import cancelled, length
from .formula import (
    ONE,
    ZERO,
    Call,
    Formula,
    Slope,
    Symbol,
    TooLong,
    Value,
    call,
    evaluated,
    is_arithmetic,
    is_call,
    is_function,
    written,
)
from .outline import Box, Outline
from .rules import step_back, traced
from .tidy import is_softmax, tidied

MAX_CARRIED = 14  # a gradient with more names and numbers than this goes on as ∂L/∂z
MAX_PRINTED = 40
MAX_SPELLED_OUT = 5
# An op of the user's may have a rule that only runs on numbers, and a typed number may be too large to work with.
NO_FORMULA = (TooLong, TypeError, OverflowError)


@dataclass(eq=False)
class Link:
    """An edge that carries a gradient back from `user` to `source`. A formula is None where it cannot be given."""

    source: Box
    user: Box
    step: Formula | None = None  # what arrives at the source, in terms of the user's gradient
    local: Formula | None = None  # ∂user/∂source, where the step is a plain product with it
    paths: list[Formula] = field(default_factory=list)  # the terms of `local`, one for each use of the source
    share: Formula | None = None  # the step with the user's gradient written out


class Chain:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.links: dict[Box, list[Link]] = {box: [] for box in outline.boxes}  # by source
        self.gradients: dict[Box, Formula] = {}
        self.counts: dict[int, Symbol] = {}  # the m of each mean
        self.unit_sums: dict[Box, list[Formula]] = {}  # the sums that a gradient's formula takes to be 1
        results = [(box.symbol, box.formula) for box in outline.boxes if isinstance(box.formula, Call)]
        self.known: dict[Formula, Formula] = {f: name for name, f in results if is_function(f.op)}
        self.meanings: dict[Formula, Formula] = {
            name: f for name, f in results if is_arithmetic(f.op) and f.size <= MAX_SPELLED_OUT
        }
        for box in reversed(outline.boxes):
            self._add_up(box)
            if box.is_active:
                self._link(box)

    def slope(self, box: Box) -> Slope:
        return Slope(self.outline.root.symbol, box.symbol)

    def _add_up(self, box: Box) -> None:
        """Where paths meet, their slopes add up."""
        shares = [link.share for link in self.links[box] if link.share]
        if box is self.outline.root:
            self.gradients[box] = fitted(ONE, box.node.shape)
        elif shares and len(shares) == len(self.links[box]) and box.gradient is not None:
            try:
                formula = total(*shares)
                ones = self._unit_sums(box, formula)
                formula = tidied(formula, {x: fitted(ONE, x.shape) for x in ones}) if ones else formula
                self.gradients[box] = self._shortest(formula)
                self.unit_sums[box] = ones
            except NO_FORMULA:
                return

    def _shortest(self, formula: Formula) -> Formula:
        """A name may hide a factor that would cancel, as q does for 1 − a."""
        if length(formula) > MAX_PRINTED:
            return formula
        spellings = dict.fromkeys([formula, tidied(tidied(formula, dict(self.meanings)))])
        return min(map(cancelled, spellings), key=length)

    def _unit_sums(self, box: Box, formula: Formula) -> list[Formula]:
        """The cross-entropy of a softmax has the gradient p − y only because the labels y add up to 1."""
        if not any(map(is_softmax, formula.parts())):
            return []
        sums = [x for x in dict.fromkeys(formula.parts()) if is_call(x, ops.sum_op) and _is_labels(x.args[0], box)]
        return [x for x in sums if np.allclose(evaluated(x).value, 1, rtol=0, atol=1e-12)]

    def _link(self, user: Box) -> None:
        links = [Link(source, user) for source in user.inputs if source.is_active]
        try:
            if user.formula is not None:
                links = self._worked_out(user, links)
        except NO_FORMULA:
            links = [Link(link.source, user) for link in links]
        for link in links:
            self.links[link.source].insert(0, link)

    def _worked_out(self, user: Box, links: list[Link]) -> list[Link]:
        slope = self.slope(user)
        meaning = written(user.node, self.outline.symbols, self._textbook)
        steps: dict[Formula, list[Formula]] = {}
        for source, path in self._paths(meaning, slope, user.symbol):
            steps.setdefault(source, []).append(path)
        known = self.gradients.get(user)
        carried = known if known and length(known) <= MAX_CARRIED else slope
        links = [link for link in links if link.source.symbol in steps]
        for link in links:
            paths = steps[link.source.symbol]
            link.step = total(*paths)
            slopes = [local for path in paths if (local := _without(slope, path))]
            if len(slopes) == len(paths):
                link.local, link.paths = cancelled(total(*slopes)), [x for x in slopes if x != ZERO]
                link.share = fitted(product(carried, link.local), link.step.shape)
            else:
                link.share = tidied(link.step, {slope: carried})
        return links

    def _textbook(self, node: Node) -> Node:
        """A sigmoid or a softmax that was typed out is differentiated as one, unless a part of it has a box."""
        twin = node.equivalent
        if twin is None or node.op not in (ops.div, ops.power) or twin.op not in (ops.sigmoid, ops.softmax_op):
            return node
        return node if any(part in self.outline.symbols for part in noted(node, "bypasses", ())) else twin

    def _paths(self, f: Formula, slope: Formula, name: Symbol | None = None) -> Iterator[tuple[Formula, Formula]]:
        """For each place where `f` mentions a box, the slope that arrives there."""
        if not isinstance(f, Call):
            yield f, slope
        elif isinstance(f.op, Composite) and not f.op.facts["shown"]:
            yield from self._paths(self._expanded(f), slope)
        else:
            # The slope of max asks which entry equals it, and only the same arithmetic on both sides can tell.
            out = name if name and not is_arithmetic(f.op) and f.op not in (ops.max_op, ops.min_op) else f
            for i, arg in enumerate(f.args):
                if f.op.rules[i] and _is_active(arg):
                    step = step_back(f, i, slope, out)
                    yield from self._paths(arg, tidied(step, self.known))

    def _expanded(self, f: Call) -> Formula:
        if f.op is not ops.mean_op:
            return traced(lambda *args: f.op.forward(*args, **f.options), f.args)
        n = count(f.args[0], f.options["axis"])
        if n not in self.counts:
            self.counts[n] = Symbol(self.outline.names.invented("m", *"mnk"), constant(n))
        return call(ops.div, replace(f, op=ops.sum_op), self.counts[n])


def _without(slope: Slope, path: Formula) -> Formula | None:
    """The other factor, if the path is the slope times something. It holds for each entry, so it needs no shape."""
    scale, powers = factors(path)
    if scale and (powers.pop(slope, 0) != 1 or any(slope in base.parts() for base in powers)):
        return None
    return spelled(scale, powers)


def _is_active(formula: Formula) -> bool:
    if isinstance(formula, Call):
        return any(rule and _is_active(arg) for arg, rule in zip(formula.args, formula.op.rules, strict=False))
    return isinstance(formula, Symbol) and formula.node.requires_grad


def _is_labels(formula: Formula, box: Box) -> bool:
    if is_call(formula, ops.scatter_op):
        return bare(formula.args[0]) == ONE
    is_input = isinstance(formula, Value) or (isinstance(formula, Symbol) and formula.node.op is None)
    return is_input and formula is not box.symbol
