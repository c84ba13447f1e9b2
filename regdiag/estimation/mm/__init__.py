"""The algorithm of the MM-estimate, for the estimator and for the search for masked rows."""
