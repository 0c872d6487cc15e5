"""Learns the screen that a site shows with a 200 for a page that does not exist, so that crawlers get a 404."""
