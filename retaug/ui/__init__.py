"""Private. The parts that the Streamlit pages are built from."""
