"""Widgets whose values are kept across pages and in the URL, so that every view can be shared."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")
_MOST_OPTIONS_SHOWN = 3


def _values() -> dict[str, str]:
    if "url" not in st.session_state:
        st.session_state["url"] = st.query_params.to_dict()
    return st.session_state["url"]


def get(name: str, default: str = "") -> str:
    """A value of this session, which starts as the URL's."""
    return _values().get(name, default)


def put(name: str, value: object) -> None:
    """Set a value for the widgets that are yet to be drawn."""
    _values()[name] = ",".join(map(str, value)) if isinstance(value, list) else str(value)


def publish(name: str, text: str, default: str | None = None) -> None:
    """Show a value in the URL, unless it is the default."""
    if text == default:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != text:
        st.query_params[name] = text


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
    """One of `options`, which maps values to their labels. Few are buttons, and many a menu."""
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
    """Like `choice`, always as buttons. The first option is the default."""
    values = list(options)
    value = _current(name, values, values[0])
    publish(name, str(value), str(values[0]))
    st.segmented_control(
        label, values, format_func=options.__getitem__, required=True, **_bound(name, value), **settings
    )
    return value


def several(
    label: str, name: str, options: Mapping[T, str], default: Sequence[T] = (), **settings: Any
) -> list[T]:
    """Any of `options`, which maps values to their labels."""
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
    """One of `options`, in their order."""
    value = _current(name, options, default)
    publish(name, str(value), str(default))
    # A slider keeps its old position when its options change, unless its key changes too.
    bound = _bound(name, value, f"-{len(options)}-{options[-1]}")
    st.select_slider(label, options, format_func=show, **bound, **settings)
    return value
