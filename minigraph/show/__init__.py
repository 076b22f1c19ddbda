"""Pictures and derivations of a graph."""
