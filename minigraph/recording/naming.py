"""One name for each node, from all the variables that held it."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from ..core.node import Node
from .arguments import indexed


class Rank(IntEnum):
    """How a node was held. The best names come first."""

    VARIABLE = 0  # assigned to a variable, an attribute of self, or a word in a dict
    ITEM = 1  # at a position in a list or dict
    PASSED = 2  # handed to a function


@dataclass(frozen=True, eq=False)
class Holding:
    node: Node
    name: str
    rank: Rank
    depth: int
    position: int | None  # of an item


def name_nodes(
    nodes: Sequence[Node], holdings: Sequence[Holding], items: Mapping[Node, str]
) -> dict[str, tuple[int, ...]]:
    """The outermost variable wins, so `A1 = layer(...)` beats the `A` inside. A name that is used again is numbered.

    Returns the serials of the nodes that each other name stands for: h for h1, h2, …, a list argument for its items.
    """
    open_nodes = {node for node in nodes if not node.name or node in items}
    best: dict[Node, Holding] = {}
    held: dict[tuple[Rank, str], dict[Node, None]] = defaultdict(dict)
    for holding in holdings:
        node = holding.node
        if node in open_nodes and (node not in items or holding.rank == Rank.VARIABLE):
            held[holding.rank, holding.name][node] = None
            if node not in best or (holding.rank, holding.depth) < (best[node].rank, best[node].depth):
                best[node] = holding
    taken = {node.name for node in nodes if node.name and node not in best}
    families: dict[str, list[int]] = defaultdict(list)
    for node, name in items.items():
        families[name].append(node.serial)
    waiting = []
    for rank, name in sorted(held, key=lambda key: key[0]):
        if rank == Rank.PASSED and (name in taken or (Rank.VARIABLE, name) in held):
            continue
        # Steps that end up with another name still count, so that the third layer's A is A3.
        winners = [best[node] for node in held[rank, name]]
        numbers = {
            holding.node: k if holding.position is None else holding.position
            for k, holding in enumerate(winners, 1)
            if (holding.rank, holding.name) == (rank, name)
        }
        top = min(holding.depth for holding in winners)
        outermost = [node for node in numbers if best[node].depth == top]
        bare = nodes[-1] if nodes[-1] in numbers else outermost[0] if len(outermost) == 1 else None
        if bare is not None and rank != Rank.ITEM and name not in taken:
            bare.named(name)
            taken.add(name)
            del numbers[bare]
        waiting.append((name, numbers))
    for name, numbers in waiting:
        stems = (name + "_" * k for k in itertools.count())
        stem = next(stem for stem in stems if taken.isdisjoint(indexed(stem, k) for k in numbers.values()))
        for node, k in numbers.items():
            if (numbered := indexed(stem, k)) not in taken:  # two calls may each have a list of this name
                node.named(numbered)
                taken.add(numbered)
        if numbers:
            families.setdefault(name, [node.serial for node in numbers])
    for (rank, name), members in held.items():  # the names that lost still lead to their steps
        for k, node in enumerate(members if rank == Rank.VARIABLE else (), 1):
            alias = name if len(members) == 1 else indexed(name, k)
            if alias not in taken and node.name != name:
                families.setdefault(alias, [node.serial])
    return {name: tuple(serials) for name, serials in families.items()}
