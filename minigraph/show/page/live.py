"""What makes the page live: a program that computes every number that it shows, from inputs that can be changed."""

from typing import Any

from ... import ops
from ...compiler.frontend.lowering import lower_graph
from ..lesson.readings import value_of
from ..notation.typeset import printable
from ..outline.boxes import Outline
from ..outline.decisions import Path
from ..picture.diagram import Diagram
from ..picture.labels import sizes_by_round
from ..picture.scale import COLOURS, shade
from .faults import Faults
from .fit import Fit
from .inputs import Inputs
from .javascript import NotLive, as_javascript
from .path import conditions
from .replay import Replay

MAX_OPS = 2000
MAX_COMPUTED = 1_000_000  # numbers
# What a rule that was written for arrays, or a step whose shape depends on values, does with a traced node.
UNTRACEABLE = (TypeError, ValueError, IndexError, AttributeError)


class Live:
    """The live parts of a page. They take their slots as the page is written, and the program is printed last."""

    def __init__(self, outline: Outline, path: Path, fit: Fit | None) -> None:
        self.outline, self.path, self.fit = outline, path, fit
        self.inputs = Inputs(outline, path.detached)
        _require_small(outline)
        self.replay = self._replay()
        self.faults = Faults(outline, self.replay)

    def _replay(self) -> Replay:
        """Return the replay. Whole numbers become real, so that they can slide, unless a step takes no others."""
        for keeps_integers in (False, True):
            dtypes = {
                box: ops.FLOAT64 if box.node.dtype.kind in "iu" and not keeps_integers else box.node.dtype
                for box in self.inputs.boxes
            }
            try:
                return Replay(self.outline.root.node, dtypes, self.path.detached)
            except UNTRACEABLE:
                continue
        raise self.untraceable()

    def untraceable(self) -> NotLive:
        own = dict.fromkeys(node.op for node in self.outline.order if node.op and not ops.is_built_in(node.op))
        culprit = " or ".join(printable(op.name) for op in own) or "one of its steps"
        return NotLive(f"{culprit} works only on numbers that are known beforehand")

    def describe(self) -> dict[str, Any]:
        return {
            "inputs": self.inputs.describe(self.replay),
            "loss": self.replay.slot(value_of(self.outline.root.node)),
            "shades": list(map(shade, range(len(COLOURS)))),
            "conditions": conditions(self.path, self.outline, self.replay),
            "faults": self.faults.describe(),
            "fit": self.fit.describe(self.replay, self.path.detached) if self.fit else None,
        }

    def describe_picture(self, diagram: Diagram) -> dict[str, Any]:
        """Return what the script needs to colour the gradients, and to tell in which box a NaN begins."""
        slot, boxes = self.replay.slot, {}
        for box in diagram.boxes:
            boxes[diagram.ids[box]] = {
                "value": slot(value_of(box.node)),
                "members": self.faults.members(box.members),
                "inputs": [diagram.ids[source] for source in box.inputs],
                "strip": list(map(slot, sizes_by_round(box, diagram.chain.outline))),
            }
        return {"boxes": boxes, "owners": self.faults.owners(diagram), "scale": vars(diagram.scale)}

    def program(self) -> str:
        outputs = list(self.replay.outputs)
        program = lower_graph(self.replay.arguments, outputs)[0]
        return as_javascript(program, [k for k, node in enumerate(outputs) if node not in self.replay.optional])


def _require_small(outline: Outline) -> None:
    left_out = (node for box in outline.boxes if box.kind == "result" for node in box.folded)
    if any(node.op is None and node.requires_grad for node in left_out):
        raise NotLive("some of its variables are left out of the picture")
    if any(node.op is ops.nonzero_op for node in outline.order):
        raise NotLive("a mask picks entries, and their number would change; write where(mask, x, 0)")
    sizes = [node.size for node in outline.order if node.op]
    if len(sizes) > MAX_OPS:
        raise NotLive(f"it has {len(sizes):,} ops, and the limit is {MAX_OPS:,}")
    if sum(sizes) > MAX_COMPUTED:
        raise NotLive(f"its steps compute {sum(sizes):,} numbers, and the limit is {MAX_COMPUTED:,}")
