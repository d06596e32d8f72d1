"""The coordinator, which holds the shared model and never a log."""
