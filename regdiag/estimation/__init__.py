"""Estimators and covariances, all behind the one RegressionFit interface."""
