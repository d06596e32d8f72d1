"""A member of a federation that has devices in place of a log."""
