"""Drives Chromium over the DevTools protocol. Other packages use `renderer`.

The renderer takes a clean `tab` from the `pool`. `page_load` then navigates, waits until the page has finished
(`settling`), and reads it (`capture`). `wiping` cleans the tab again. The scripts in `page/` run inside the page.

While a page loads, `events` hands what the browser reports to `navigation`, `interception`, `traffic`, `sockets`,
`fetch_log` and `load_errors`. `status` decides what the copy answers, and `round_trip` follows a page that has left.
"""
