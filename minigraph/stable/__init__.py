"""Getting the edges right: stable forms, unused entries, and where a NaN began. Importing it plugs them in.

`rewrites`, `softmax_patterns`, `entropy`, `special` and `ties` are the rules, which read a formula through `patterns`.
They use its `forms`: its complement, and its `logs` as `scaled` numbers where `overflow_risk` says that those pay.
`gradients` wraps the sweep in `masks`, fills in what the rules `bypass`, and warns of `faults`.
`retries` chooses among the `passes`. After an underflow, one estimates its `underflow_errors`. If those matter the next
is `wide`, and hides that from `users_rules`.
"""

from . import gradients, rewrites, softmax_patterns, special

__all__ = ["gradients", "rewrites", "softmax_patterns", "special"]
