"""The body of the printed function: its inputs, the user's names, and both passes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...core import walk
from ...loops.scan import result_op
from ...ops import Node
from ...ops.base.decisions import Decision
from ...stable.bypass import bypassed_nodes
from ..formula.algebra import from_factors
from ..formula.tree import Symbol
from ..outline.boxes import Outline
from ..outline.counts import typed_counts
from ..outline.decisions import MAX_ASSERTED
from ..outline.names import BoxNames
from .backward import Backward
from .built_in_lengths import built_in_lengths
from .forward import ASSERTED, Forward
from .hazards import Hazards, needs_masks
from .identifiers import Identifiers, identifier
from .loops import finish_passes
from .printing import python
from .retrace import inputs_of, retrace
from .rolled import RollerForCode
from .statements import Statement

MOST_ASSERTIONS = 8  # that keep a line each, beside a loop


class FunctionBody:
    """`lines` are the code, and `inputs` the symbol of each argument. `resized` is as for `retrace`."""

    def __init__(self, outline: Outline, resized: Mapping[int, int], decisions: Sequence[Decision]) -> None:
        self.outline, self.identifiers = outline, Identifiers()
        self.copies = copies = retrace(outline, resized)
        self.root, self.outcomes = copies[outline.root.node], {copies[node]: outcome for node, outcome in decisions}
        self.fixed_lengths = built_in_lengths(outline.order, inputs_of(outline), copies)
        is_acute, (_, bypassed) = needs_masks(outline.root.node), bypassed_nodes(walk([self.root]))
        bypassed_names = {name for node, name in outline.given.items() if copies[node] in bypassed}
        # Masks do not pass from round to round, so with them a loop is printed unrolled.
        rolled = None if is_acute else self._roll()
        own = self._own_identifiers(rolled)
        self.inputs = {node: Symbol(own[copies[node]], copies[node]) for node in inputs_of(outline)}
        hazards = Hazards([self.root], {copy: node for node, copy in copies.items()}, is_acute)
        bypassed = {*bypassed, *(node for node in rolled or () if node.name in bypassed_names)}
        forward = Forward({x.node: x for x in self.inputs.values()}, own, self.identifiers, hazards, bypassed)
        forward.bypassed_names = bypassed_names
        for node, count in typed_counts(outline.order, outline.given).items():
            symbol = forward.named_count(str(count.n), count.n)
            forward.formulas[copies[node]] = from_factors(count.scale, {symbol: count.power})
            self.fixed_lengths.add(count.n)
        forward.write([self.root], self.outcomes)
        self.lines = self._lines(forward)

    def _roll(self) -> list[Node] | None:
        """Put scans into the graph, and return its steps outside them that have names. With no loop, return None."""
        roll = RollerForCode()
        for node, name in self.outline.given.items():
            roll.step_for(self.copies[node]).name = name
        outcomes = _stacked(self.outcomes)
        root, *conditions = roll([self.root, *outcomes], since=-1)
        if root is self.root:
            return None
        self.root, self.outcomes = root, dict(zip(conditions, outcomes.values(), strict=True))
        return [node for node in walk([root, *conditions]) if node.name and node.op not in (None, result_op)]

    def _own_identifiers(self, rolled: list[Node] | None) -> dict[Node, str]:
        """Give the user's names their identifiers.

        A name that is an identifier already stays as it is, and an input's goes first.
        """
        outline, copies, inputs = self.outline, self.copies, dict.fromkeys(inputs_of(self.outline))
        nodes = [*inputs, *outline.order] if rolled is None else inputs
        names = {copies[node]: outline.given[node] for node in nodes if node in outline.given}
        names |= {node: str(node.name) for node in rolled or ()}
        in_turn = sorted(names, key=lambda node: identifier(names[node]) != names[node])
        own = {node: self.identifiers.like(names[node]) for node in in_turn}
        for box in outline.boxes:
            is_wanted = box.node in inputs or (box.kind == "result" and rolled is None)
            if is_wanted and box.node in copies and copies[box.node] not in own:
                own[copies[box.node]] = self.identifiers.like(box.symbol.name)
        for node in inputs:
            letter = "x" if node.requires_grad else "c"
            own[copies[node]] = own.get(copies[node]) or self.identifiers.next_numbered(letter)
        if self.root not in own and self.root.op is not result_op:
            own[self.root] = self.identifiers.like(outline.root.symbol.name)
        return own

    def _lines(self, forward: Forward) -> list[str]:
        result = python(forward.give_line(self.root))
        variables = {node: symbol for node, symbol in self.inputs.items() if node.requires_grad}
        backward = Backward.from_root(forward, self.root)
        # The user's names, numbered as in the derivation if one is used twice.
        keys = BoxNames({node: self.outline.given[node] for node in self.inputs if node in self.outline.given}).own
        results = {keys.get(x, own.name): backward.finish(own.node) for x, own in variables.items()}
        gradients = ", ".join(f"{key!r}: {name}" for key, name in results.items())
        backward.statements.append(Statement((ASSERTED,), f"return {result}, {{{gradients}}}"))
        forward.statements += backward.underflows.guards(results.values())
        self.must_always_try = backward.underflows.must_always_try
        forth, back = finish_passes(forward.statements, backward.statements, ASSERTED, self.identifiers)
        return [*map(str, forth), *([""] if forth and len(back) > 1 else []), *map(str, back)]


def _stacked(outcomes: Mapping[Node, Any]) -> dict[Node, Any]:
    """Return the outcomes, with those of a loop's many `if`s in a few arrays."""
    truths = [node for node in outcomes if node.dtype == bool and not node.shape]
    if len(truths) <= MOST_ASSERTIONS:
        return dict(outcomes)
    found = {node: outcome for node, outcome in outcomes.items() if node.dtype != bool or node.shape}
    for start in range(0, len(truths), MAX_ASSERTED):
        some = truths[start : start + MAX_ASSERTED]
        found[ops.as_node(ops.stack(some))] = np.array([outcomes[node] for node in some])
    return found
