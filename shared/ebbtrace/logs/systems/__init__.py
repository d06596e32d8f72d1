"""The exports of the systems that schools use. Each file knows one by its headings."""
