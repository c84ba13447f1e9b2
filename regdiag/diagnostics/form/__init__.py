"""Tests that the mean is rightly specified."""
