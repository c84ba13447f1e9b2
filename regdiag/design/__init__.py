"""From a formula and a table to numeric blocks."""
