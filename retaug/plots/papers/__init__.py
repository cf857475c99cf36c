"""The two papers as live figures: a diagram of each model, and a forest plot of its claims.

diagrams.py and forest.py give each figure as data, which figures.js draws as SVG.
"""
