"""Drives Chromium: loads a page in a clean tab, waits until it has finished, and reads it. `renderer` is the way in."""
