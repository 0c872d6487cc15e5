"""Keeps the store, on SQLite or PostgreSQL: its transactions, its clock, pages as rows, and the shared limits.

A `Store` runs a function in a transaction and hands it a `Session`. The session locks pages, lets decisions replace
them, and writes the difference. Each feature keeps its own queries in a `queries.sql` beside its code.
"""
