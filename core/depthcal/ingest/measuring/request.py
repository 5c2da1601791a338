"""What a user asks to have measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from depthcal.models.base import DeviceOptions
from depthcal.models.sources import ModelRef
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import FileOptions
from depthcal.records.questions import MOST_OPTIONS
from depthcal.records.runs import Dtype, KeepStates, Scoring
from depthcal.records.settings import RecordedLens, check_choice, check_count

if TYPE_CHECKING:
    from depthcal.files.memory import InMemory


def parse_shard(text: str) -> tuple[int, int]:
    """Which part of how many a text such as "2/8" names."""
    part, _, parts = str(text).partition("/")
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise InputError(
            f"{setting('shard', str(text))} is not a part of a whole. Give I/N with I from 1 to N, such as "
            "2/8."
        )
    return int(part), int(parts)


def _refuse(reason: str, **given: object) -> None:
    """Refuse the first of these settings that has a value."""
    for name, value in given.items():
        if value:
            raise InputError(f"{setting(name)} does not apply {reason}. Leave it out.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The settings of `depthcal run`."""

    model: object  # an id, a folder or a loaded model; with an endpoint, the name that the server knows
    tokenizer: object = None
    endpoint: str | None = None
    benchmark: str | InMemory = "atlas"
    name: str | None = None  # for the run
    data: Path | None = None
    languages: Sequence[str] | None = None
    limit: int | None = None
    shots: int = 0
    seed: int = 0
    chat: bool = True
    system: str | None = None
    template: str | None = None
    scoring: Scoring = "letters"
    orders: int = 1
    dtype: Dtype | None = None
    lens: RecordedLens = "normed"
    states: KeepStates = "auto"
    samples: int = 0  # for self-consistency
    max_new_tokens: int = 24
    revision: str | None = None
    full: bool = False  # measure beside a run of format 1, and do not extend that
    shard: tuple[int, int] = (1, 1)  # this part, of so many
    file: FileOptions = field(default_factory=FileOptions)
    machine: DeviceOptions = field(default_factory=DeviceOptions)

    def __post_init__(self) -> None:
        if self.limit is not None:
            check_count("limit", self.limit, 1)
        if self.machine.workers is not None:
            check_count("workers", self.machine.workers, 1)
        for name in ("shots", "seed", "samples"):
            check_count(name, getattr(self, name), 0)
        for name in ("endpoint", "name", "system", "template", "revision"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{setting(name)} must be a text, and {getattr(self, name)!r} is not.")
        check_count("max_new_tokens", self.max_new_tokens, 1)
        check_count("orders", self.orders, 1, MOST_OPTIONS)
        check_choice("scoring", self.scoring, Scoring)
        check_choice("dtype", self.dtype or "float32", Dtype)
        check_choice("lens", self.lens, RecordedLens)
        check_choice("states", self.states, KeepStates)
        self._check_they_fit_together()

    def _check_they_fit_together(self) -> None:
        of_files = {
            "dtype": self.dtype,
            "revision": self.revision,
            "device": self.machine.device,
            "ray": self.machine.ray,
        }
        by_text = self.scoring == "text"
        if self.endpoint is not None:
            of_weights = {
                "tokenizer": self.tokenizer,
                "scoring": by_text,
                "lens": self.lens != "normed",
                "states": self.states == "all",
            }
            _refuse(
                "to a served model, of which only the likeliest next tokens are seen",
                **of_files,
                **of_weights,
            )
        elif not isinstance(self.model, str | Path):
            _refuse("to a loaded model, which is measured where and as it is", **of_files)
        if by_text or self.orders > 1:
            _refuse("where an answer is read from several hidden states", states=self.states == "all")

    def check_fits(self, *, short_answer: bool, has_labels: bool) -> None:
        """Refuse the settings that do not apply to this kind of question."""
        if short_answer:
            _refuse(
                "to short answers, which have no options",
                scoring=self.scoring == "text",
                orders=self.orders > 1,
            )
        elif self.samples:
            raise InputError(f"{setting('samples')} applies to short-answer benchmarks only. Leave it out.")
        if self.scoring == "text" and not has_labels and "{options}" not in (self.template or ""):
            _refuse("where the prompt does not list the options", orders=self.orders > 1)

    @property
    def model_ref(self) -> ModelRef:
        """What it says of where the model is."""
        return ModelRef(model=self.model, tokenizer=self.tokenizer, endpoint=self.endpoint)
