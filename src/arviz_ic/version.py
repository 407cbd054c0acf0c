"""Versions of the package and of its file format."""

__version__ = "0.2.0"
SCHEMA_VERSION = 2
