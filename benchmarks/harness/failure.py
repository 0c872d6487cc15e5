class Failed(Exception):
    """No figure can be trusted: an answer was wrong, or a program is missing or broke."""


def check(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)
