"""The teacher's page: one file that loads nothing."""
