"""PyMC 5 and 6, and Bambi."""
