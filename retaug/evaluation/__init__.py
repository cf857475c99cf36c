"""Scores any model on any examples."""
