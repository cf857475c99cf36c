"""The app: what the pages in `pages/` are made of. Only this package imports Streamlit."""
