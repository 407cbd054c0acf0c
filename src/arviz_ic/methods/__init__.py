"""The numerical methods that criteria share. None of them builds a result."""
