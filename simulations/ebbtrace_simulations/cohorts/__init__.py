"""Logs to experiment on: generated, public, and divided among schools."""
