"""Predicts observations that were left out, where reweighting the fit's draws is not enough."""
