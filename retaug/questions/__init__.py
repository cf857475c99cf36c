"""Questions answered from a user's passages, and verdicts on the answers."""
