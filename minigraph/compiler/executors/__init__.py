"""The executors of a program: NumPy, `native` code, and either of those on `tiles` of rows or on a Dask `cluster`."""
