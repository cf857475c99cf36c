"""Private. One training loop, its recipes, and the steps from a dataset to a scored model."""
