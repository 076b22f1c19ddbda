"""Whether a function reads a length. What Python makes of one is a plain number, so only the bytecode shows it."""

import dis
import re
from collections.abc import Iterator
from types import CodeType

# Patterns in a listing, where `np.arange(len(y))` is `np arange len $y () ()`.
LENGTH = r"(?:len \$\w+ \(\)|\$\w+ shape 0 \[\])"
ROWS = rf"(?:\$?\w+ arange|range) {LENGTH} \(\)"
PICKS_LABELS = re.compile(rf" {ROWS} \$\w+ BUILD_TUPLE \[\]")  # P[np.arange(len(y)), y]
ASSIGNMENT = re.compile(rf" ({ROWS}|{LENGTH}) =(\w+)")  # m = len(y)
UNLISTED = ("EXTENDED_ARG", "PRECALL", "PUSH_NULL")


def reads_a_length(code: CodeType, but_to_pick_labels: bool) -> bool:
    """Return whether the code reads `len`, `shape` or `size`."""
    listing = " ".join(_listing(code))
    if but_to_pick_labels:
        listing = PICKS_LABELS.sub("", _inline_lengths(listing))
    return not {"len", "__len__", "shape", "size"}.isdisjoint(listing.split())


def _inline_lengths(listing: str) -> str:
    """Return the listing with `len(y)` in place of each use of m, after `m = len(y)`."""
    while assignment := ASSIGNMENT.search(listing):
        expression, name = assignment.groups()
        listing = listing[: assignment.start()] + listing[assignment.end() :]
        listing = re.sub(rf"\${name}\b", expression, listing)
    return listing


def _listing(code: CodeType) -> Iterator[str]:
    """Yield a word for each instruction. Reading a variable x is `$x`, and assigning a local one is `=x`."""
    for step in dis.get_instructions(code):
        if step.opcode in (*dis.haslocal, *dis.hasfree):
            names = step.argval if isinstance(step.argval, tuple) else [step.argval]  # Python may fuse two steps
            stores = step.opname.count("STORE_FAST")
            yield from (f"={name}" if k < stores else f"${name}" for k, name in enumerate(names))
        elif step.opcode in dis.hasname or step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            yield "_".join(str(step.argval).split())
        elif step.opname == "BINARY_SUBSCR" or step.argrepr == "[]":
            yield "[]"
        elif step.opname not in UNLISTED:
            yield "()" if step.opname == "CALL" else step.opname
