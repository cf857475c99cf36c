"""The two papers: their published tables and claims, and how to reproduce them."""
