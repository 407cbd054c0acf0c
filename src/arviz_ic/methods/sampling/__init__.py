"""New chains, under a weight for each observation."""
