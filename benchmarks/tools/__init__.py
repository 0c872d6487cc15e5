"""The programs that are measured, or that make the load: one a file."""
