"""Models that retaug did not train: Hugging Face's transformers, and a user's own."""
