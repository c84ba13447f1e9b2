"""`regdiag outliers`."""
