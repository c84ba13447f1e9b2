"""Tests that the errors have one variance."""
