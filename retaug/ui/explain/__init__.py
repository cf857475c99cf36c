"""The pages that explain one answer."""
