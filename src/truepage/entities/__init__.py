"""Follows a product whose URL changes. An entity is one product behind several URLs, of which one is canonical.

The `registry` records each entity's canonical URL, and acts when it moves. `serving` decides whether one of its other
URLs may be answered with the canonical's copy, and the gate in `storage` keeps those URLs from being rendered too.
"""
