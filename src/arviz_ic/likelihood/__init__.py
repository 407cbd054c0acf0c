"""The chosen observations' log-likelihood, stored in the fit or computed by its model."""
