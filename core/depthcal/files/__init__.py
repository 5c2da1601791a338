"""From a path to rows of text, within limits; and the one way in which a file is written."""
