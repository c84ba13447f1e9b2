"""Whether a model's effects hold: the checks, the search that relaxes what they find, and the verdicts."""
