"""`regdiag fit`."""
