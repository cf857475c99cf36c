"""The app: what the pages in `pages/` are made of. Only this package imports Streamlit."""

from retaug import subjects  # noqa: F401
