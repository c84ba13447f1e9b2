"""Tests for autocorrelation."""
