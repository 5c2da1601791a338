"""Widgets whose values are kept across pages and in the URL, so that every view can be shared."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

T = TypeVar("T")
_MOST_OPTIONS_SHOWN = 3
_OF_ONE_VISIT = ("bin", "cell")  # clicks, which open a window


def _values() -> dict[str, str]:
    return st.session_state["url"]


def begin(page: str) -> None:
    """Start a page. A link or the Back button brings settings, and the navigation keeps them."""
    given = st.query_params.to_dict() if st.session_state.get("page") != page else {}
    kept = {} if "run" in given else st.session_state.get("url", {})
    if st.session_state.get("page") != page:
        kept = {name: value for name, value in kept.items() if name not in _OF_ONE_VISIT}
    if given:
        st.session_state["owners"] = {}
    st.session_state.update(page=page, url=kept | given, published={})


def get(name: str, default: str = "") -> str:
    """Return a value of this session, which starts as the URL's."""
    return _values().get(name, default)


def put(name: str, value: object) -> None:
    """Set a value for the widgets that are yet to be drawn."""
    _values()[name] = ",".join(map(str, value)) if isinstance(value, list) else str(value)


def forget(*names: str) -> None:
    """Let these values be their defaults again."""
    for name in names:
        _values().pop(name, None)
        st.session_state["published"].pop(name, None)


def belong_to(owner: Hashable, *names: str) -> None:
    """Forget these values if they were chosen for another owner. A link's go to the first that asks."""
    owners = st.session_state.setdefault("owners", {})
    if owners.get(names, owner) != owner:
        forget(*names)
    owners[names] = owner


def publish(name: str, text: str, default: str | None = None) -> None:
    """Put a value into this page's URL, unless it is the default."""
    st.session_state["published"][name] = None if text == default else text


def query() -> str:
    """Return the published values, encoded for the URL."""
    published = st.session_state["published"]
    return urlencode({name: text for name, text in published.items() if text is not None}, safe=",")


def _bound(name: str, value: object, key: str = "") -> dict[str, Any]:
    key = f"widget-{name}{key}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: put(name, st.session_state[key])}


def _current(name: str, options: Sequence[T], default: T) -> T:
    return next((option for option in options if str(option) == get(name)), default)


def choice(
    label: str,
    name: str,
    options: Mapping[T, str],
    default: T | None = None,
    *,
    always: bool = False,
    menu: bool = False,
    **settings: Any,
) -> T:
    """Let the user pick one of `options`, which maps values to labels. Few are buttons, and many a menu."""
    values = list(options)
    default = values[0] if default is None else default
    value = _current(name, values, default)
    publish(name, str(value), None if always else str(default))
    settings |= _bound(name, value) | {"format_func": options.__getitem__}
    if menu or len(values) > _MOST_OPTIONS_SHOWN:
        st.selectbox(label, values, **settings)
    else:
        st.segmented_control(label, values, required=True, **settings)
    return value


def buttons(label: str, name: str, options: Mapping[T, str], **settings: Any) -> T:
    """Let the user pick one of `options` by buttons. The first is the default."""
    values = list(options)
    value = _current(name, values, values[0])
    publish(name, str(value), str(values[0]))
    st.segmented_control(
        label,
        values,
        format_func=options.__getitem__,
        required=True,
        wrap=True,
        **_bound(name, value),
        **settings,
    )
    return value


def switch(label: str, values: Mapping[str, str], **settings: Any) -> None:
    """Draw a toggle that sets several values at once. It is on while all of them hold."""
    key = f"switch-{label}"

    def flipped() -> None:
        forget(*values)
        if st.session_state[key]:
            _values().update(values)

    st.session_state[key] = all(get(name) == value for name, value in values.items())
    st.toggle(label, key=key, on_change=flipped, **settings)


def several(
    label: str, name: str, options: Mapping[T, str], default: Sequence[T] = (), **settings: Any
) -> list[T]:
    """Let the user pick any of `options`, which maps values to their labels."""
    by_text = {str(option).replace(",", ";"): option for option in options}
    texts = {option: text for text, option in by_text.items()}
    usual = ",".join(texts[option] for option in default)
    chosen = list(dict.fromkeys(text for text in get(name, usual).split(",") if text in by_text))
    publish(name, ",".join(chosen), usual)
    st.multiselect(
        label,
        list(by_text),
        format_func=lambda text: options[by_text[text]],
        **_bound(name, chosen),
        **settings,
    )
    return [by_text[text] for text in chosen]


def slider(
    label: str, name: str, options: Sequence[T], default: T, show: Callable[[T], str] = str, **settings: Any
) -> T:
    """Let the user pick one of `options` on a slider."""
    value = _current(name, options, default)
    publish(name, str(value), str(default))
    # A slider keeps its old position when its options change, unless its key changes too.
    bound = _bound(name, value, f"-{len(options)}-{options[-1]}")
    st.select_slider(label, options, format_func=show, **bound, **settings)
    return value
