"""The engine. Read it in this order: node, op, kinds, elementwise, backprop, transforms; then stable and forms."""

from . import node, stable  # noqa: F401  (`node` must load first, and `stable` attaches its rules to the ops)
from .op import OPS

for _op in OPS.values():
    _op.built_in = True
