"""Reading a table's cells from each kind of file."""
