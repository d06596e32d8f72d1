"""What a coordinator and its schools agree on: terms, invitations and messages."""
