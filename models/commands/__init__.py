"""`minigraph fit` and `minigraph predict`, and `minigraph demo`, which also needs the models.

A file becomes a grid of text (`files`), the grid a table with a header (`table`), and the table's columns numbers or
categories (`numbers`, `categories`), among which `sample` chooses. `saved` and `report` write the results.
"""
