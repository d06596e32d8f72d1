"""The files that are copied into every bundle. They use nothing else of this project."""
