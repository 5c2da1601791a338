"""A run as a document: HTML and LaTeX from templates, tables as files, and the paper's own figures."""
