"""Private. Encoders, keys, targets and search. Knows no network."""
