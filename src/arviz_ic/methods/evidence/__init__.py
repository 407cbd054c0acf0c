"""The free energy, by a bridge from the fit's draws or by stepping stones."""
