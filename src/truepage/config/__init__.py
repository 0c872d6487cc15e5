"""Declares the settings, and reads them from a YAML file.

`settings` is the root of the declarations. `reading` validates a file, and names the line of each mistake.
"""
