"""Trace a function once, simplify its graph, and run its sums over rows in tiles."""
