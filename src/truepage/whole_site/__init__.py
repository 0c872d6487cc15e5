"""Renders a whole site once, with no service, for `export` and `audit`.

`home_page` makes sure that the site can be reached.

`run` drives the sweep, the worker and link following, under `settings` that are fitted to one site at its `addresses`.
`rounds` readies the stored pages for each round, and `renders` keeps in `files` what the store doesn't. At the end,
`pages` judges each page and the `refusals` that it met, and `result` gathers those that belong to the site.
"""
