"""Reading a table as people really save it.

A file (`files`) becomes rows of text (`sheets`), the rows a `table` with a `header` and `cells`, and its columns
`numbers` or `categories`. `non_data_rows` and `total_rows` find the rows that are not observations: a total needs one
of the `labels` and the arithmetic of `totals`. `sample` chooses among the rest. `words` compares spellings.
"""
