"""Which nodes get a box. All others fold into the formula of a box, or into a count of what was left out."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from .. import ops
from ..core.backprop import walk
from ..core.node import Node
from ..ops import Composite
from ..stable.gradients import gradients as gradients_of
from .formula import Formula, Symbol, TooLong, is_function, written
from .names import Names

Detail = Literal["named", "ops"]
Kind = Literal["variable", "data", "result"]

MAX_BOXES = 150
EDGES_PER_BOX = 2
COLUMNS_PER_BOX = 6  # crossed by all edges together, which is what makes a layout slow
# The sizes of formulas, in names, numbers and ops.
MAX_FOLDED = 48
MAX_FOLDED_NAMELESS = 16
MAX_REPEATED = 4  # a shared step larger than this is written once, in a box of its own
MAX_LISTED = 4  # entries of an unnamed array that is written out in a formula
# What a summary keeps.
SUMMARY_NAMED = 24
SUMMARY_INPUTS = 8
SUMMARY_STEPS = 3


@dataclass(eq=False)
class Box:
    node: Node
    symbol: Symbol
    kind: Kind
    gradient: Any  # None where there is none
    formula: Formula | None = None  # None for an input, and for a result whose steps were left out
    inputs: list["Box"] = field(default_factory=list)
    folded: list[Node] = field(default_factory=list)  # the nodes that this box stands for, itself included

    @property
    def is_summary(self) -> bool:
        return self.kind == "result" and self.formula is None

    @property
    def is_active(self) -> bool:
        return self.node.requires_grad


class Outline:
    """The boxes of a graph, inputs first and the root last."""

    def __init__(self, root: Node, detail: Detail = "named", max_boxes: int = MAX_BOXES) -> None:
        if not isinstance(root, Node):
            raise TypeError(f"Expected a node, the result of a formula, but got {type(root).__name__}.")
        if detail not in ("named", "ops"):
            raise ValueError(f'detail is "named" or "ops", not {detail!r}.')
        gradients = gradients_of(root) if root.value.size == 1 else {}
        order = walk([root], _sources)
        cuts = _cuts(order, detail)
        kept = cuts if _fits(cuts, max_boxes) else _summary(order, cuts)
        nodes = [node for node in order if node in kept]
        self.names = Names(order)
        self.symbols = self._named(nodes)
        self.boxes = [Box(node, self.symbols[node], _kind(node), gradients.get(node)) for node in nodes]
        self.root = self.boxes[-1]
        self._connect(order)
        for box in self.boxes:
            if box.kind == "result" and all(source in kept for source in _nearest(box.node, cuts)):
                with suppress(TooLong):
                    box.formula = written(box.node, self.symbols)

    def _named(self, nodes: list[Node]) -> dict[Node, Symbol]:
        letters = {"variable": "x", "data": "c", "result": "u"}
        nameless = Counter(_kind(node) for node in nodes[:-1] if not node.name)
        found = dict(self.names.own)
        for node in nodes:
            if not node.name:
                letter = letters[_kind(node)]
                rather = "f" if node is nodes[-1] else letter * (nameless[_kind(node)] == 1)
                found[node] = self.names.invented(letter, *rather)
        return {node: Symbol(found[node], node) for node in nodes}

    def _connect(self, order: list[Node]) -> None:
        """Find each box's inputs and the nodes folded into it, in one pass each way."""
        bits = {box.node: 1 << i for i, box in enumerate(self.boxes)}
        reached: dict[Node, int] = {}
        for node in order:
            reached[node] = 0
            for source in _sources(node):
                reached[node] |= bits.get(source) or reached[source]
        owners = {box.node: box for box in self.boxes}
        for node in reversed(order):
            owners[node].folded.append(node)
            owners.update((source, owners[node]) for source in _sources(node) if source not in bits)
        for box in self.boxes:
            box.inputs = [source for source in self.boxes if reached[box.node] & bits[source.node]]
            box.folded.reverse()


def _sources(node: Node) -> Sequence[Node]:
    """Inside `grad`, a variable is an alias of the number that was passed in."""
    return () if node.op is ops.alias and not node.inputs[0].requires_grad else node.inputs


def _kind(node: Node) -> Kind:
    return "result" if _sources(node) else "variable" if node.requires_grad else "data"


def _cuts(order: list[Node], detail: Detail) -> set[Node]:
    """The nodes that deserve a box, however many they are."""
    cuts = {order[-1]} | {node for node in order if node.name or (not _sources(node) and _needs_a_name(node))}
    steps = [node for node in order if _sources(node)]
    if detail == "ops":
        return cuts.union(steps)
    uses = Counter(source for node in steps for source in node.inputs)
    is_one_liner = bool(order[-1].name) and len(steps) <= MAX_FOLDED // 2
    nameless = not is_one_liner and not any(node.name for node in steps[:-1])
    limit = MAX_FOLDED_NAMELESS if nameless else MAX_FOLDED
    sizes: dict[Node, int] = {}

    def size(node: Node) -> int:
        return 1 + len(node.name or "") // 4 if node in cuts else sizes.get(node, 1)

    for node in steps:
        own = 4 if isinstance(node.op, Composite) else 1  # its derivative is that of its expansion
        sizes[node] = own + sum(map(size, node.inputs))
        # With no names to go by, functions are the natural places to cut.
        is_landmark = nameless and is_function(node.op)
        if sizes[node] > limit or is_landmark:
            for source in sorted(node.inputs, key=size, reverse=True):
                if size(source) > MAX_REPEATED and (sizes[node] > limit or is_landmark):
                    sizes[node] -= size(source) - 1
                    cuts.add(source)
        if uses[node] > 1 and (sizes[node] > MAX_REPEATED or is_landmark):
            cuts.add(node)
    return cuts


def _needs_a_name(leaf: Node) -> bool:
    return leaf.requires_grad or leaf.ndim > 1 or leaf.size > MAX_LISTED


def _nearest(node: Node, cuts: set[Node]) -> list[Node]:
    """The nodes with a box that the formula of `node` mentions."""
    return [x for x in walk(_sources(node), lambda x: () if x in cuts else _sources(x)) if x in cuts]


def _fits(cuts: set[Node], max_boxes: int) -> bool:
    if len(cuts) > max_boxes:
        return False
    edges = [(source, user) for user in sorted(cuts, key=lambda x: -x.serial) for source in _nearest(user, cuts)]
    columns = dict.fromkeys(cuts, 0)
    for source, user in edges:
        columns[source] = max(columns[source], columns[user] + 1)
    crossed = sum(columns[source] - columns[user] for source, user in edges)
    return len(edges) <= EDGES_PER_BOX * max_boxes and crossed <= COLUMNS_PER_BOX * max_boxes


def _summary(order: list[Node], cuts: set[Node]) -> set[Node]:
    """The first inputs, the named results if they are few, and the last steps."""
    leaves = [node for node in order if node in cuts and not _sources(node)]
    named = [node for node in order if node.name]
    kept = {order[-1], *sorted(leaves, key=lambda x: (not x.requires_grad, not x.name))[:SUMMARY_INPUTS]}
    for few in (named, [node for node in named if _sources(node)]):
        if len(few) <= SUMMARY_NAMED:
            kept.update(few)
    room, pending = SUMMARY_STEPS, [order[-1]]
    for node in pending:
        new = [source for source in _nearest(node, cuts) if source not in kept]
        if len(new) <= room:
            room -= len(new)
            kept.update(new)
            pending += reversed(new)
    return kept
