"""Tests for panels."""
