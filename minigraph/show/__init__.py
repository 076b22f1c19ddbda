"""Pictures and derivations of a graph.

`outline` picks the nodes worth a box, and `chain` works out the chain rule between them as formulas. `lesson` words
that, and `picture`, `derivation` and `page` present it.
"""

from .derivation import Derivation, explain
from .picture import Picture, draw, graded

__all__ = ["Derivation", "Picture", "draw", "explain", "graded"]
