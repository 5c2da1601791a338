"""What a dashboard shows to other people, and whether they need a key."""

import ipaddress
import os
from dataclasses import dataclass
from typing import Self

DEMO, ALL = "demo", "all"
KEY_PARAMETER = "key"
_SHARE, _READ_ONLY = "DEPTHCAL_SHARE", "DEPTHCAL_READ_ONLY"


def is_loopback(host: str | None) -> bool:
    """Return whether a host name or an IP address can only mean this machine."""
    name = (host or "").lower()
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


@dataclass(frozen=True, slots=True)
class Sharing:
    """The settings that decide what visitors can see and do. They reach the pages through the environment."""

    share: tuple[str, ...]  # (DEMO,), (ALL,) or run ids; empty if the dashboard is for this machine alone
    read_only: bool

    @classmethod
    def from_environment(cls, host: str | None = "localhost") -> Self:
        """Read the settings of a server on `host`. Any host but loopback shares the demo by default."""
        share = os.environ.get(_SHARE) or ("" if is_loopback(host) else DEMO)
        read_only = os.environ.get(_READ_ONLY) or ("1" if share else "0")
        return cls(tuple(filter(None, share.split(","))), read_only != "0")

    @staticmethod
    def put_in_environment(share: tuple[str, ...], read_only: bool | None) -> None:
        """Store the settings for `from_environment`. None leaves `read_only` to its default."""
        os.environ[_SHARE] = ",".join(share)
        if read_only is not None:
            os.environ[_READ_ONLY] = str(int(read_only))

    @property
    def is_shared(self) -> bool:
        """Whether people on other machines are expected."""
        return bool(self.share)

    @property
    def needs_key(self) -> bool:
        """Whether those people could do more than read the demo."""
        return self.is_shared and (self.share != (DEMO,) or not self.read_only)
