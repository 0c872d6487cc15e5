"""Asks the origin whether stored copies are still right, and turns its answers into findings.

The askers differ only in when they ask: `passes` goes over many URLs as a sweep or a `canary`, `serve_check` asks when
a crawler comes, `render_check` asks around a render, and `hook/` asks after a webhook. All of them store what they
learn through `results`. What is asked, and what an answer means, is the business of `rules/` and `inputs/`, and
`pacing` says how long each waits for the rate. When `mass_change` sees many pages change at once, every older copy is
checked before it is next served.
"""
