"""Specification tests, collinearity, and the verdicts drawn from them."""
