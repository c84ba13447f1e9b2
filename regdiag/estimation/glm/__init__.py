"""Logit, probit and Poisson regression, by maximum likelihood."""
