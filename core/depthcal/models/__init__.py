"""Find, load and run a model: in this process, on Ray, or behind a server. Only `engine` imports torch."""
