"""Private. Trains, scores and judges many models."""
