"""Writes a rule from sample pages, or tries the configured rules on them.

`run` renders the `samples`. `search` derives `endpoints` from their requests and has `trials` call each. `mappings`
finds the values in the `replies` that the pages show, and `proposal` turns the best trial into settings.
"""
