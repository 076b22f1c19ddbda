"""`grad` and its kin: functions that turn a function into its derivative."""

from .derivatives import elementwise_grad, grad, hessian, jacobian, value_and_grad
from .products import flatten, hvp, jvp, vjp

__all__ = ["elementwise_grad", "flatten", "grad", "hessian", "hvp", "jacobian", "jvp", "value_and_grad", "vjp"]
