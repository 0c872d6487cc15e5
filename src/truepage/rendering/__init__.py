"""Renders the pages that are due, and decides what to keep.

The `worker` leases a job from the `queue` and has `browser/` take a `snapshot`. `outcome` decides what that amounts to,
and `results` stores it. `incidents/` keeps a bad deploy from replacing good copies, and `not_found/` recognises a
missing page that answers 200.
"""
