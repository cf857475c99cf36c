"""Private. The two networks, their variants, their checkpoints, and what a prediction yields."""
