"""Files, stores and the samplers' own objects."""
