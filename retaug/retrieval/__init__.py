"""Private. Frozen encoders, word vectors, target vectors and the memory. Knows no network."""
