"""Fixed effects: least squares with any number of dummies, none of which is ever a column."""
