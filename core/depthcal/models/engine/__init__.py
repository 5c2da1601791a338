"""Turn prompts into measurements. Only this package imports torch, and it never touches the store."""
