"""Keeps the store bounded.

`discovery` limits the URLs that crawlers bring, `cleanup` deletes what has expired, and `refit` brings stored targets
into line with changed settings. The `collector` runs the last two in the background.
"""
