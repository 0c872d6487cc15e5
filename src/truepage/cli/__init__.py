"""Defines the `truepage` command.

`main` lists the subcommands. `options` and `output` hold what they share, and `admin_client` calls a running service.
"""
