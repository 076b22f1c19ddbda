"""The forward and backward pass as plain NumPy, in the user's names.

`source` writes the file, around a `function`, and asserts its `built_in_lengths`, some of which only `length_reads`
can see. `retrace` builds the graph again on unknown inputs, and `rolled` finds its `loops`. `forward` and `backward`
turn it into `statements`, with masks where `hazards` asks for them and shapes from `lengths`. `simplify` and `repeats`
shorten those, `saturation` finds their textbook forms, `magnitudes` keeps their products in range, and `underflow`
adds checks, from their `bounds`. `printing` writes each formula, by `spelling`, `transcript`, `literals`,
`identifiers` and `helpers`.
"""
