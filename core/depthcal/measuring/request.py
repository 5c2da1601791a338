"""What a user asks to have measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from depthcal.backends.base import Machine
from depthcal.records.files import FileOptions
from depthcal.records.runs import Dtype, KeepStates
from depthcal.records.views import Tail, check_choice, check_count


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The settings of `depthcal run`."""

    model: str
    benchmark: str = "atlas"
    data: Path | None = None
    languages: Sequence[str] | None = None
    limit: int | None = None
    shots: int = 0
    seed: int = 0
    chat: bool = True
    system: str | None = None
    template: str | None = None
    dtype: Dtype | None = None
    lens: Tail = "normed"
    states: KeepStates = "auto"
    samples: int = 0  # for self-consistency
    max_new_tokens: int = 24
    revision: str | None = None
    full: bool = False  # measure beside a run of format 1, and do not extend that
    shard: tuple[int, int] = (1, 1)  # this part, of so many
    file: FileOptions = field(default_factory=FileOptions)
    machine: Machine = field(default_factory=Machine)

    def __post_init__(self) -> None:
        if self.limit is not None:
            check_count("limit", self.limit, 1)
        for name in ("shots", "seed", "samples"):
            check_count(name, getattr(self, name), 0)
        check_count("max_new_tokens", self.max_new_tokens, 1)
        check_choice("dtype", self.dtype or "float32", Dtype)
        check_choice("lens", self.lens, Tail)
        check_choice("states", self.states, KeepStates)
