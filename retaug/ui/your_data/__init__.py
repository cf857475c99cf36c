"""The pages for a visitor's own data."""
