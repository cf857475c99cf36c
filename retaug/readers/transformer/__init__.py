"""Readers made of Hugging Face transformers, which get the retrieved examples in their prompt."""
