"""The store, on SQLite or PostgreSQL: transactions, pages as rows, and the limits that all nodes share.

A `Store` runs a function in a transaction and hands it a `Session`. The session locks pages, lets decisions replace
them, and writes the difference. Each feature keeps its own queries in a `queries.sql` beside its code.
"""
