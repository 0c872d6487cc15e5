"""Keeps the origin's own replies for a while, unrendered: its HTML as raw copies, and its 404s as negative ones."""
