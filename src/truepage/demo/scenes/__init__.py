"""Holds the steps of the demo's story. `tour` lists them in order."""
