"""`minigraph fit` and `minigraph predict`, and `minigraph demo`, which also needs the models.

A file becomes rows of text (`sheets`), the rows a table with a header (`table`), and the table's columns `numbers` or
`categories`. `margins` and `totals` find the rows that are not observations, and `sample` chooses among the rest.
`saved` and `report` write the results.
"""
