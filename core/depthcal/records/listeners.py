"""Whoever follows a long piece of work."""


class Listener:
    """This one stays silent."""

    def notice(self, text: str) -> None:
        """Something that the user should know. It may mention settings, as an error does."""

    def progress(self, done: int, total: int, tokens: int = 0) -> None:
        """So many of so many steps are done, and they read so many tokens."""
