"""Checks an installation from outside, and names the fix for each fault.

`examination` runs the checks of the `edge`, of `rendering` and of the `site`. `client` makes their requests.
"""
