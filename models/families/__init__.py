"""Ensembles with a branch for each source: estimators, the fitted model and its explanations."""
