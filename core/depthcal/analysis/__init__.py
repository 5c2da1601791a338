"""A run in, a DataFrame out. Nothing here draws, and nothing loads a model."""
