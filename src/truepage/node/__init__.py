"""Runs `truepage serve`: builds the features from the settings, and starts and stops them.

`node` is the main process, which renders and runs the background `jobs`. `serving` starts the processes that answer
crawlers, each a `serving_process`, and talks to them over `ipc`.
"""
