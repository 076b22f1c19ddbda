"""The executors of a plan's stages: NumPy on `tiles`, `native` code, and either of those on a Dask `cluster`."""
