"""Exposure bias, as ARNet's paper measures it: a decoder's states in training and in use."""
