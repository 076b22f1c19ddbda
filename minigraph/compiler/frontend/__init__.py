"""From a Python function to a program.

`trace` runs it on placeholders for its `arguments`, and `lowering`, with `indexing`, turns the graph into instructions.
`captures` finds what else the function reads, from its `bytecode`, as far as code of known `purity`. A `snapshot` then
watches that.
"""
