"""Tensors in, tensors out. A network knows no file, id or text, nor where a neighbor came from.

For the retrieval paper, read attention.py, and then lstm_decoder.py and classifier.py. For the
ARNet paper, read decoder.py (teacher forcing), search.py (free running) and arnet.py.
"""
