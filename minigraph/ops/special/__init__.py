"""The functions of `scipy.special`.

`declaration` makes an op of one, and `gammas`, `betas`, `normals`, `bessels`, `entropies` and `tails` are the families.
`approximations` lets the common ones compile, and `quadrature` finds what SciPy lacks for the tails.
"""
