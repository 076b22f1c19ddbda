"""Where a value leaves the graph, as in `if x > 0`. The graph holds only while each such decision comes out the same.

A requirement is the other kind of condition: what NumPy checks of its arguments, such as an index's range.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import as_computed, walk
from . import decision_log
from .node import Node, op_of
from .notes import notes_of
from .scope import REVISITING, SCOPE, CannotTrace, FaultyGradient, Refusal, users_scope
from .tracing import UNKNOWN_VALUE, is_traced, known_value
from .views import current


class Decision(NamedTuple):
    node: Node
    outcome: Any

    def holds(self, node: Node | None = None) -> Any:
        """Return whether the node, or a copy of it at another point, has the same value."""
        node = self.node if node is None else node
        return ((node == self.outcome) | (np.isnan(node) & np.isnan(self.outcome))).all()


class Requirement(NamedTuple):
    holds: Node
    error: Exception


def is_literal(node: Node) -> bool:
    """Return whether the node is a constant with no name, and so is the same wherever its graph is used."""
    return node.op is None and not node.requires_grad and node.name is None and not is_traced(node)


def decide(node: Node, is_look: bool = False, copy: Node | None = None) -> Any:
    """Return the value for Python to act on, and note that the run depends on it.

    A look, as at `.value`, may be for display alone. `copy` is the constant that will hold the value.
    """
    node = current(node)
    if is_traced(node):
        outcome, scope = np.asarray(value_in_this_call(node))[()], SCOPE.get()
    else:
        outcome, scope = np.asarray(node.raw_value)[()], users_scope()
    if scope is None:
        if REVISITING.get() < 0:
            decision_log.note(node, outcome, is_look, copy)
    elif not is_literal(node) and (scope.keeps_choices or (node.dtype == bool and not node.shape)):
        scope.decisions.append(Decision(node, outcome))
    return outcome


def value_in_this_call(node: Node) -> Any:
    """Return what a traced node holds for the arguments of the call that is being traced."""
    scope = SCOPE.get()
    values = scope.values if scope else {}
    for step in walk([node], lambda x: as_computed(x) if is_traced(x) and x not in values else ()):
        if step in values or not is_traced(step):
            continue
        if step.op is None:
            raise Refusal(UNKNOWN_VALUE)
        operands = [values.get(x, x.raw_value) for x in as_computed(step)]
        try:
            values[step] = value_of_step(step, operands)
        except (ValueError, IndexError) as error:  # which belongs to an earlier line, and may be caught there
            raise CannotTrace("one of its steps fails") from error
        if notes_of(step).is_gradient and not np.isfinite(values[step]).all():
            raise FaultyGradient("A gradient is not finite.")
        window, order = notes_of(step).window, notes_of(step).order
        if window and window.is_whole and np.asarray(values.get(window.storage.first)).flags.fnc:
            order = "F"  # as NumPy's array stays
        if order:
            values[step] = np.asarray(values[step], order=order)
    return values.get(node, node.raw_value)


def layout_of(node: Node) -> Any:
    """Return NumPy's flags for how the array lies in memory. A trace then holds for its arguments' layout alone."""
    scope = SCOPE.get()
    if not is_traced(node):
        return np.asarray(node.raw_value).flags
    if not (scope and scope.values):  # Dask's data has none
        return np.empty(0).flags
    scope.reads_layout = True
    return value_in_this_call(node).flags


def value_of_step(step: Node, operands: Sequence[Any]) -> Any:
    """Return what a traced step gives for the values that it is computed from, in the type that it was traced as."""
    traced = step.raw_value
    value = op_of(step).evaluate(operands, step.options) if step.equivalent is None else operands[0]
    if traced.weak:
        return traced.weak(value) if np.isfinite(value) else float(value)
    value = np.asarray(value, traced.dtype)
    return value if value.shape == traced.shape else np.broadcast_to(value, traced.shape)


def may_raise(result: Any) -> Any:
    """Return the result of a step that must run even if that goes unused, as a Cholesky factor that only tests does."""
    if is_traced(result) and (scope := users_scope()):
        scope.fallible.append(result)
    return result


def require(holds: Any, error: Exception) -> None:
    """Raise the error unless every entry holds. If that is not known yet, each compiled call finds it out."""
    if not is_traced(holds):
        if not np.all(known_value(holds)):
            raise error
    elif scope := users_scope():
        scope.requirements.append(Requirement(holds, error))
