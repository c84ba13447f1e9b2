"""Nonlinear least squares: free-form means, and the built-in kinds that find their own start."""
