"""The `ebbtrace` command. Nothing here imports torch until a command runs."""
