"""Logs of answers: reading them, and what they hold."""
