"""The parts of the report of `regdiag select`."""
