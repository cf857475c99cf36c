"""Private. Datasets, downloads, and reading photos, texts and tables. Knows nothing of models."""
