"""The pages that set models side by side."""
