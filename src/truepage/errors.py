class UserError(Exception):
    """A mistake that the user can fix. Its text names the cause and is shown without a traceback."""
