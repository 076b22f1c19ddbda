"""`compile`: trace a function, simplify its graph, split it into sums over rows, and hand those to an executor.

Read it in this order: function, trace, simplify, plan, then `executors`.
"""

from .function import compile

__all__ = ["compile"]
