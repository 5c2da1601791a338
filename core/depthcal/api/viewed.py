"""A stored run under one view, and the parts of `Run` that are built on it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from depthcal.api.stored import StoredRun
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.settings import View
from depthcal.records.texts import Texts
from depthcal.records.trajectories import Trajectories
from depthcal.store import reading

T = TypeVar("T")
Arguments = ParamSpec("Arguments")
AnyPart = TypeVar("AnyPart", bound="Part")


def known_languages(name: str, wanted: Sequence[str], offered: Sequence[str]) -> tuple[str, ...]:
    """The codes of the languages that the setting `name` lists, all of which the run must have."""
    codes = [languages.among(code, offered) for code in wanted]
    if missing := [code for code in codes if code not in offered]:
        raise InputError(
            f"This run has no questions in {missing[0]!r}. Choose {setting(name)} from: {', '.join(offered)}."
        )
    return tuple(languages.in_order(codes))


def _chosen_subjects(wanted: Sequence[str], offered: Sequence[str]) -> list[str]:
    """The subjects that a view keeps; none means all."""
    left_out = [name[1:] for name in wanted if name.startswith("-") and name not in offered]
    named = [name for name in wanted if name in offered or not name.startswith("-")]
    if missing := [name for name in (*named, *left_out) if name not in offered]:
        choices = ", ".join(filter(None, offered))
        way_out = f"Choose {setting('subjects')} from: {choices}." if choices else "It has no subjects."
        raise InputError(f"This run has no subject {missing[0]!r}. {way_out}")
    kept = [name for name in named or offered if name not in left_out] if wanted else []
    if wanted and not kept:
        raise InputError(f"{setting('subjects')} leaves out every subject of this run.")
    return kept


class ViewedRun:
    """Lenses and methods are fitted on the `whole` run. The view's languages and subjects choose `data`."""

    def __init__(self, stored: StoredRun, view: View) -> None:
        self.stored, self.info = stored, stored.info
        codes = known_languages("languages", view.languages, self.info.languages)
        self.view = replace(stored.explicit(view), languages=codes)
        self.whole = stored.whole(self.view)
        self.all_subjects = stored.subjects
        self.subjects = _chosen_subjects(view.subjects, self.all_subjects)
        self.data: Trajectories = stored.large(
            ("data", self.view), lambda: self.whole.only(codes, self.subjects)
        )
        if not len(self.data):
            raise InputError(
                f"No question matches both {setting('languages')} and {setting('subjects')}. Widen one of "
                "them."
            )

    def under(self, view: View) -> "ViewedRun":
        """The same run under another view."""
        return ViewedRun(self.stored, view)

    @property
    def texts(self) -> Texts:
        """The words of the items in `data`."""
        stored, data = self.stored, self.data
        key = ("texts", self.view.confidence, self.view.languages, self.view.subjects)
        return stored.large(
            key, lambda: reading.texts(stored.store, self.info, data.language_codes, data.item)
        )


class Part:
    """One group of a run's tables."""

    def __init__(self, viewed: ViewedRun) -> None:
        self.viewed, self.data = viewed, viewed.data

    @property
    def key(self) -> Hashable:
        """All that its results depend on, beside the run."""
        return self.viewed.view


def remembered(
    method: Callable[Concatenate[AnyPart, Arguments], T],
) -> Callable[Concatenate[AnyPart, Arguments], T]:
    """Compute a part's method once for each view and arguments. Its result must not be changed."""

    @wraps(method)
    def lookup(part: AnyPart, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> T:
        key = (method.__qualname__, part.key, arguments, tuple(keywords.items()))
        return part.viewed.stored.small(key, lambda: method(part, *arguments, **keywords))

    return lookup
