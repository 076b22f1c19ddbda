"""`compile`: trace a function, lower its graph to a flat program, and hand that to an executor.

Read it in this order: function, trace, program, lowering, then `executors`.
"""

from .function import RetraceWarning, compile

__all__ = ["RetraceWarning", "compile"]
