"""Simulations over a grid of settings and seeds."""
