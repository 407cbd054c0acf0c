"""Reads a fit, and settles which of its cells form which observation."""
