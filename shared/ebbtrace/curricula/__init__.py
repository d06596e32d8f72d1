"""Curriculum tables: reading one, and drafting, merging and checking them for review."""
