"""Drives Chromium over the DevTools protocol. Other packages use `renderer`.

The renderer takes a clean `tab` from the `pool`. `page_load` then navigates, waits until the page has finished
(`settling`), and reads it (`capture`). `wiping` cleans the tab again. The scripts in `page/` run inside the page.
"""
