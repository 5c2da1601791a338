"""The settings of `depthcal run`, as one record that every front end builds."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from depthcal.files.memory import InMemory
from depthcal.models.base import DeviceOptions
from depthcal.models.sources import ModelRef
from depthcal.records.errors import InputError, setting
from depthcal.records.file_options import Columns, Duplicates, FileOptions, Numbering, columns_text
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import MOST_OPTIONS
from depthcal.records.runs import Dtype, KeepStates, Scoring, with_budget
from depthcal.records.settings import (
    Names,
    Preset,
    RecordedLens,
    as_names,
    check_count,
    normalise_fields,
    resolve,
    take_fields,
)

Budgets = int | str | Sequence[int]  # one number of tokens, several, or one string of them between commas
MOST_THOUGHT = 1_000_000  # tokens


def _refuse(reason: str, **given: object) -> None:
    """Refuse the first of these settings that has a value."""
    for name, value in given.items():
        if value:
            raise InputError(f"{setting(name)} does not apply {reason}. Leave it out.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """What a user asks to have measured. Each field has the name and the default of its flag."""

    model: object  # an id, a folder or a loaded model; with an endpoint, the name that the server knows
    revision: str | None = None
    tokenizer: object = None
    endpoint: str | None = None
    benchmark: str | InMemory = "atlas"
    name: str | None = None  # for the run
    data: str | os.PathLike[str] | None = None
    languages: Names = ()
    limit: int | None = None
    seed: int = 0
    preset: Preset | None = None
    lens: RecordedLens | None = None
    states: KeepStates = "auto"
    # The prompt.
    shots: int = 0
    chat: bool = True
    system: str | None = None
    template: str | None = None
    scoring: Scoring = "letters"
    labels: Names = ()
    orders: int = 1
    think: Budgets = 0
    samples: int = 0  # for self-consistency
    max_new_tokens: int = 24
    # The machine.
    dtype: Dtype | None = None
    device: str | None = None
    trust_remote_code: bool = False
    ray: str | None = None
    workers: int | None = None
    shard: str = "1/1"
    # How a user's file is read.
    encoding: str | None = None
    sheet: str | None = None
    columns: Columns | None = None
    answers: Numbering | None = None
    duplicates: Duplicates = "refuse"
    language: str | None = None

    def __post_init__(self) -> None:
        normalise_fields(self)
        object.__setattr__(self, "columns", columns_text(self.columns))
        for name in ("limit", "workers"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        for name in ("shots", "seed", "samples"):
            check_count(name, getattr(self, name), 0)
        for name in ("endpoint", "name", "system", "template", "revision"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{setting(name)} must be a text, and {getattr(self, name)!r} is not.")
        check_count("max_new_tokens", self.max_new_tokens, 1)
        check_count("orders", self.orders, 1, MOST_OPTIONS)
        self._check_they_fit_together()

    @property
    def budgets(self) -> tuple[int, ...]:
        """The budgets of thought, in the order given."""
        given = as_names(self.think if isinstance(self.think, Iterable) else [self.think], "think")
        if not given or not all(part.isdecimal() and int(part) <= MOST_THOUGHT for part in given):
            raise InputError(
                f"{setting('think')} takes numbers of tokens from 0 to {MOST_THOUGHT:,}, such as 0,64,256, "
                f"and {self.think!r} is none."
            )
        return tuple(dict.fromkeys(map(int, given)))

    def for_each_budget(self) -> list[Request]:
        """Return a request for each budget of thought. Where there are several, their names differ."""
        names = {n: with_budget(self.name, n) for n in self.budgets} if self.name and self.budgets[1:] else {}
        return [replace(self, think=n, name=names.get(n, self.name)) for n in self.budgets]

    @staticmethod
    def without_defaults(settings: JsonObject) -> JsonObject:
        """Return the settings that differ from their defaults, in the order of the fields."""
        return {
            field.name: settings[field.name]
            for field in fields(Request)
            if settings.get(field.name) not in (None, field.default)
        }

    @property
    def _values(self) -> JsonObject:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def given(self) -> JsonObject:
        """The settings that differ from their defaults."""
        return self.without_defaults(self._values)

    @property
    def model_ref(self) -> ModelRef:
        """Where the model is."""
        return take_fields(ModelRef, self._values)

    @property
    def device_options(self) -> DeviceOptions:
        """Where the model runs."""
        return take_fields(DeviceOptions, self._values)

    @property
    def file_options(self) -> FileOptions:
        """How a user's file is read."""
        return take_fields(FileOptions, self._values)

    @property
    def folder(self) -> Path | None:
        """The local copy of the benchmark, if one is named."""
        return None if self.data is None else Path(self.data).expanduser()

    @property
    def shard_slice(self) -> slice:
        """The part of the questions that this shard measures."""
        part, _, parts = str(self.shard).partition("/")
        if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
            raise InputError(
                f"{setting('shard', str(self.shard))} is invalid. Give I/N with I from 1 to N, such as 2/8."
            )
        return slice(int(part) - 1, None, int(parts))

    def resolved_lens(self, own: RecordedLens = "normed") -> RecordedLens:
        """Return the lens that the run is to have, given the one that it has now."""
        unsupported = ["lens"] if self.endpoint else []
        return resolve(self._values, {"lens": own}, unsupported)["lens"]

    def _check_they_fit_together(self) -> None:
        of_files = {name: getattr(self, name) for name in ("dtype", "revision", "device", "ray")}
        by_text = self.scoring == "text"
        if self.endpoint is not None:
            of_weights = {
                "tokenizer": self.tokenizer,
                "scoring": by_text,
                "lens": self.lens == "raw",
                "states": self.states == "all",
            }
            _refuse(
                "to a served model, of which only the likeliest next tokens are seen",
                **of_files,
                **of_weights,
            )
        elif not isinstance(self.model, str | Path):
            _refuse("to a loaded model, which is measured where and as it is", **of_files)
        if any(self.budgets):
            _refuse("where the model thinks, which it does once for each question", orders=self.orders > 1)
            if self.endpoint is not None and not self.chat:
                _refuse(
                    f"to a server with {setting('chat', False)}, which only reasons in a chat", think=True
                )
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
