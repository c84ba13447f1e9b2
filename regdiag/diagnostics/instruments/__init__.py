"""Tests for models with instruments."""
