"""Private. Tensors in, tensors out. Knows no file, id or text, nor where a neighbor came from."""
