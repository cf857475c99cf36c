"""Private. The public datasets, and the samples."""
