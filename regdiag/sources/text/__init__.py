"""Delimited text, and the titles, notes and totals round its data."""
