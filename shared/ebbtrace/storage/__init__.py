"""Writing files whole, versioning them, and locking their folders."""
