"""Estimators and covariances, all behind the one Fit interface."""
