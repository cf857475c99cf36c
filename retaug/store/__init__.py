"""Private. Everything that is written to disk and read again by a later release."""
