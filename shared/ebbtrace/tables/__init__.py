"""Tables as people save them: from a file or a DataFrame to columns of text."""
