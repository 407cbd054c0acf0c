"""The likelihood with effects integrated out."""
