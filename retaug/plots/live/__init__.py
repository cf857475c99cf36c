"""The live view: an explanation as plain data, and the script and the style that draw it."""
