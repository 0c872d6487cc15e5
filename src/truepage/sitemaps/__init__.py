"""Reads sitemaps and feeds, and makes a target of each URL that they list.

The `watcher` starts a `walk` of each sitemap when it is due. `formats/` parses the files, `listing` decides what an
entry does to its page, and `storage` records which sitemap lists which URL.
"""
