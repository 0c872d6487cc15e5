"""Serves the console's web pages. A view reads its figures in one transaction, and fills the template of its name."""
