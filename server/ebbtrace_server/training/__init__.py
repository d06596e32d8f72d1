"""Turning the schools' sums into a model, and keeping a checkpoint of it."""
