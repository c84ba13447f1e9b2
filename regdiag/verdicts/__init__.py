"""What is wrong with a model, and the cures that put it right."""
