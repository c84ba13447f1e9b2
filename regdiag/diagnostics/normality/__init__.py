"""Tests that the errors are normal."""
