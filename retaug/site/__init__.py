"""The explorer as static pages, which need no server: `retaug site`, and Start's stored example."""
