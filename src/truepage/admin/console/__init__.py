"""Serves the console's web pages. `routes` lists the views, and `actions` handles their buttons.

A view reads its figures in one transaction, and replies through `templating` or, for an export, `csv_files`.
"""
