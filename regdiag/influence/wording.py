"""Rows in sentences."""


def opening(name: str) -> str:
    """A row's name at the start of a sentence. Users' labels keep their case."""
    return "Row" + name[3:] if name.startswith(("row ", "rows ")) else name
