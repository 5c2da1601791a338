"""What may leave a user's machine: the scope of an export, and names without their private parts."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import urlsplit

HIDDEN = "HIDDEN"
# Some gateways take their key as a part of the path, and a key can look like anything. So only these stay.
_ORDINARY_SEGMENT = re.compile(rf"|api|openai|inference|compatible-mode|v\d{{1,2}}(alpha|beta)?\d?|{HIDDEN}")


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportScope:
    """Which part of a run an export holds. No languages, or no subjects, means all of them."""

    text: bool = True
    languages: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()


def public_name(name: str) -> str:
    """Return a name or a relative path as it is, and only the last part of an absolute path."""
    is_absolute = PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute()
    return PureWindowsPath(name).name if is_absolute else name


def public_address(url: str) -> str:
    """Return a server's address, with every part of its path that could be a key hidden."""
    parts = urlsplit(url)
    segments = (part if _ORDINARY_SEGMENT.fullmatch(part) else HIDDEN for part in parts.path.split("/"))
    return parts._replace(path="/".join(segments)).geturl()
