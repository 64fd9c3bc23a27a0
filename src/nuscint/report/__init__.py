"""Figures and HTML pages from results."""
