"""Renders the pages that are due, and decides what to keep.

The `worker` leases a job from the `queue`, giving sites `fair_shares`, and has `browser/` take a `snapshot`.
`preparing` reads it, and `outcome` decides what it amounts to, given the `site_knowledge`. `believing` decides how far
that is trusted, `applying` returns the page that follows, and `results` stores that. `incidents/` keeps a bad deploy
from replacing good copies, and `not_found/` recognises a missing page that answers 200.
"""
