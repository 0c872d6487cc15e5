"""Checks a page with no rule, by asking again for what its render fetched.

An input is one such request (`requests`), and an answer is its reply as values by path (`answers`). `capture` takes
both from a render, `review` learns from it which changes are `noise`, and `recording` stores all that. `refresh` asks
again, `decision` turns what has changed into a finding, and `checker` does both for a page.
`deploy_check` notices deploys, and `watcher` carries a change in a shared input to every page that uses it.
"""
