"""Fitting a model to histories, and judging what the data support."""
