"""Tests for unit roots and cointegration."""
