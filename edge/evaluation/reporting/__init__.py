"""Puts the figures into words, tables, plots and files."""
