"""Reading files as rows of text, within size limits, and writing files atomically."""
