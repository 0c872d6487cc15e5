"""Counts what a process does. `declared` lists the metrics, and `prometheus` writes them for `/metrics`."""
