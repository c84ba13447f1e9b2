"""A Report as text for a terminal, a pipe or a plain file."""
