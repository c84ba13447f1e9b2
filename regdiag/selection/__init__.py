"""Choosing among the terms of a model."""
