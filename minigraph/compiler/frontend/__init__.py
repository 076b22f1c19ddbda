"""From a Python function to a program.

A `trace` runs it on `placeholders` for its `arguments`, and notes the `conditions` under which that run holds.
`lowering`, with `indexing` and `scans`, turns the graph into instructions.
`captures` finds what else the function reads, from its `bytecode`, as far as code of known `purity`. A `snapshot` then
watches that.
"""
