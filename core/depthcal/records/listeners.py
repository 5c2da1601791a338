"""The interface through which long work reports its notices and its progress."""


class Listener:
    """Receives notices and progress. This base class ignores them."""

    def notice(self, text: str) -> None:
        """Tell the user something. The text may mention settings, as an error does."""

    def filling(self, run: str) -> None:
        """Report the id of the run that is about to be measured."""

    def progress(self, done: int, total: int, tokens: int = 0) -> None:
        """Report that `done` of `total` steps are finished, and how many tokens they read."""
