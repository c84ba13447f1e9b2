"""`regdiag test`."""
