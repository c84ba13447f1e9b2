"""Many models in one run: for each response, formula, group and window."""
