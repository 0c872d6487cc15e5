"""Parses sitemaps and feeds as a stream. `reader` is the way in, and yields the type that `entry` defines."""
