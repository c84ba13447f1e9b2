"""The parts of the report of `select`."""
