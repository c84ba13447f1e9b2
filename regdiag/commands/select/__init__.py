"""`regdiag select`."""
