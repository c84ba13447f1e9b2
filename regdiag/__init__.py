"""Fit a regression and learn whether to trust it."""

__version__ = "0.1.0"
