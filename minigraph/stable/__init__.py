"""Getting the edges right: stable forms, unused entries, and where a NaN began. Importing it plugs them in."""

from . import gradients, rewrites, shares, special

__all__ = ["gradients", "rewrites", "shares", "special"]
