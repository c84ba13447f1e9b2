"""`regdiag predict`."""
