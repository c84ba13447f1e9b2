"""Predictions and intervals for new rows, from a fit that holds none of the old ones."""
