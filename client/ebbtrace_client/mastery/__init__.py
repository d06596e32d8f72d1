"""Where each learner stands on each concept, and what is due for review."""

DEFAULT_TARGET = 0.7
