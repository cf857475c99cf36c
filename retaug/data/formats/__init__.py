"""Private. Readers of the files that users bring."""
