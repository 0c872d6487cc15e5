"""Acts on what operators and the site tell us about stored copies.

`webhook` marks named URLs wrong, and `commands` renders or deletes them. `scopes` withholds a whole route with one
row, which can be undone. `clears` deletes what matches a pattern, as other prerenderers' clients expect.
"""
