"""Where each learner stands on each concept, and what is due for review."""
