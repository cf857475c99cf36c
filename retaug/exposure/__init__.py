"""Exposure bias, which ARNet is meant to lessen: how a decoder's states differ in use."""
