"""Mergeable scans over partitioned data, within a memory budget."""
