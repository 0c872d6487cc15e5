"""Serves the admin port: the JSON API, the console, health checks and `/metrics`.

`app` puts them together, and `access` checks each request's token. `labels` holds the words shown for stored codes.
A file that has an `api` handles calls, which the console's buttons make too.
"""
