"""What `record` notes about each call of a user's function."""

from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from ..ops import Node
from ..symbols import for_console


@dataclass(eq=False, repr=False)
class RecordedCall:
    """One call. `node.call` is the innermost one that made the node.

    Comprehensions, lambdas and generators count as part of their caller. Of a nesting with more than 1,000 items, the
    first 1,000 are noted.

    code:      the function's code, which repeated calls share.
    parent:    the call that made this one, or None for the recorded function.
    arguments: the nodes that each parameter held.
    results:   the serials of the nodes that it returned. The nodes themselves would make a cycle.
    constants: the plain numbers and arrays that it had names for when it returned, such as m = X.shape[1].
    families:  for the recorded function, the serials of the nodes that other names stand for, as h does for h1, h2, ….
    codes:     for the recorded function, all of the user's code that ran.
    iterated:  for the recorded function, the serials of the nodes that this code looped over.
    """

    code: CodeType
    parent: "RecordedCall | None"
    arguments: dict[str, tuple[Node, ...]]
    results: frozenset[int] = frozenset()
    constants: dict[str, Any] = field(default_factory=dict)
    families: dict[str, tuple[int, ...]] = field(default_factory=dict)
    codes: frozenset[CodeType] = frozenset()
    iterated: frozenset[int] = frozenset()
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = self.parent.depth + 1 if self.parent else 0

    @property
    def name(self) -> str:
        """The function's name. `Dense.forward` and `Dense.__call__` go by the name of their class."""
        *owners, name = self.code.co_qualname.rpartition("<locals>.")[2].split(".")
        return owners[-1] if owners and name in ("forward", "__call__") else name

    def returned(self, node: Node) -> bool:
        """Return whether the node is one of the results of this call."""
        return node.serial in self.results

    def stack(self) -> list["RecordedCall"]:
        """Return the calls from the recorded function down to this one."""
        calls = [self]
        while (parent := calls[-1].parent) is not None:
            calls.append(parent)
        return calls[::-1]

    def __repr__(self) -> str:
        return for_console(f"<call of {self.name}({', '.join(self.arguments)})>")
