"""The native executor: one fused pass over the rows in explicit SIMD, compiled for this processor by LLVM."""

from .executor import Native, fused

__all__ = ["Native", "fused"]
