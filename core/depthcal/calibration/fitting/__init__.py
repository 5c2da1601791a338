"""The small fits that lenses and methods share, on plain arrays."""
