"""What the coordinator's operator works with: the folder and its commands."""
