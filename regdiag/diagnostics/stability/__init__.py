"""Tests for breaks in the coefficients."""
