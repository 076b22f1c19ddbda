"""What the layers remember about a node. Most nodes have no notes, so every field has a default."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, NoReturn

from ...core import Array

if TYPE_CHECKING:
    from ...recording import RecordedCall
    from ...stable.overflow_risk import Risk
    from ...stable.scaled import Scaled
    from ...stable.softmax_patterns import SumOfExponentials
    from .decisions import Decision
    from .node import Node
    from .views import Window

FormKind = Literal["log_form", "complement"]


class Fill(NamedTuple):
    """How an array was filled: in so many assignments, since this serial."""

    assignments: int
    since: int


class MemoryNotes:
    """Which memory the node would share in NumPy."""

    base: Node | None = None  # of a view of a view, the node that owns the memory
    window: Window | None = None  # once that memory has been assigned into
    is_array: bool = False  # though it has no axes
    is_buffer: bool = False  # it stands for one of NumPy's arrays, so a constant entry of it is one of NumPy's numbers
    is_ravel: bool = False  # so it is a view only of contiguous memory
    order: Literal["C", "F"] | None = None  # that a traced copy was asked for
    is_argument: bool = False  # of a recorded function, which may assign into it though it is a variable
    lent: Sequence[Callable[[], Array | None]] = ()  # weak references to what np.asarray has made of it
    uses: Iterator[int] | None = None  # for an entry of such an array, the count of products with any of them


class StableNotes:
    """What the stable forms have found out about the node, or built for it."""

    log_form: Scaled | None = None  # the same number as k·eᵘ
    complement: Node | None = None  # 1 minus the number
    forms_sought: tuple[FormKind, ...] = ()  # which of those two have been looked for, found or not
    overflow_risk: Risk | None = None
    has_exp_or_log: bool | None = None  # whether it is computed from one
    bypassed: Sequence[Node] = ()  # the steps, as written, that its equivalent goes around
    spells_out: Node | None = None  # the sigmoid or softmax that it is, typed out in exp and division
    sum_of_exponentials: SumOfExponentials | None = None  # its terms, if it is one that something was divided by
    entropy_log: tuple[Node, float] | None = None  # p and c, if it stands for c·p·log p


class OriginNotes:
    """Where the node came from."""

    call: RecordedCall | None = None  # of a recorded function
    fill: Fill | None = None  # if it joins many pieces that were assigned
    decisions: Sequence[Decision] = ()  # all those of the recorded run
    is_gradient: bool = False  # a traced pass gave it, which may have needed masks or more range
    is_users_step: bool = False  # it is the copy that `code()` made of a step that the user wrote


class Notes(MemoryNotes, StableNotes, OriginNotes):
    """What `node.notes` holds."""


class _NoNotes(Notes):
    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("These defaults are shared. Write through `annotate(node)`.")


NO_NOTES = _NoNotes()


def notes_of(node: Node) -> Notes:
    """Return the node's notes, to read."""
    return node.notes or NO_NOTES


def annotate(node: Node) -> Notes:
    """Return the node's notes, to write."""
    if node.notes is None:
        node.notes = Notes()
    return node.notes
