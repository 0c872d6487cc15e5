"""Writes a rendered site as static files.

`run` has the whole site rendered, and `publishing` turns its pages into files: `html` makes each one, `file_names`
names it, and `directory` writes it. A build `folder` is served and copied, and a live site's `assets` are downloaded,
by the `references` to them in pages and `scripts`, whose names are only `guesses`. `webpack` names its chunks by
`expressions`. The `sitemap` has the `dates` that the state keeps, or that `upgrade` recovers for an older state.
"""
