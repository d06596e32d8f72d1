"""All that leaves a school."""
