"""Reads what an HTML document states: its title, canonical URL, breadcrumbs, main product and text.

`reader.read_page` does the reading, and `record` has the types that it returns. `content` and `layout` tell a page's
own text from what the whole site shares. Nothing here does I/O.
"""
