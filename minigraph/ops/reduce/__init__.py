"""Functions that collapse axes.

`reductions` has the ops, and `functions` their front end. `exponentials` has logsumexp and softmax. `products`,
`moments` and `quantiles` are written in other ops, the first with `pairwise`.
"""
