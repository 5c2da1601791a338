"""Fill the store, by measuring a model or by importing results."""
