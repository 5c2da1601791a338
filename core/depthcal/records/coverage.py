"""How many questions a calibrator answered."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Coverage:
    """The number of answers among `n` questions."""

    answered: int
    n: int

    def __post_init__(self) -> None:
        if not 0 <= self.answered <= self.n > 0:
            raise ValueError(f"{self.answered} of {self.n} is no coverage")

    @property
    def share(self) -> float:
        """The share that was answered."""
        return self.answered / self.n
