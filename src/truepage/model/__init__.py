"""The values that every feature shares, and the decisions about them that no single feature owns.

A `Page` holds all that is known about one URL, with a `Copy` and a `RenderJob` for each device. Evidence about it is a
`Finding`, which `findings.apply` acts on. `freshness` says whether a copy may be served, and `schedule` which page is
rendered next. Nothing here does I/O or reads a clock.
"""
