"""Reads sitemaps and feeds, and tracks each page that they list.

The `watcher` starts a `walk` of each sitemap when it is due. The `walker` downloads the files, `formats/` parses them,
and the `importer` stores their pages. `listing` decides what an entry does to its page, and `storage` records which
sitemap lists which URL.
"""
