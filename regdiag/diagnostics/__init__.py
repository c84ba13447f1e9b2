"""Specification tests, and measures of collinearity."""
