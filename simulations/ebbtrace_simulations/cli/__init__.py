"""The commands for experiments. Each imports its work only when it is run."""
