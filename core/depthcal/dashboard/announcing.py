"""What the server prints when it starts: its address, what it shares, and a QR code for the room."""

import io
import socket
import sys

import psutil
import segno

from depthcal.dashboard.sharing import ALL, DEMO, KEY_PARAMETER, Sharing, is_loopback
from depthcal.records.commands import as_flag
from depthcal.records.errors import setting, worded

_EVERY_INTERFACE = ("", "0.0.0.0", "::")
_WHITE_ON_BLACK = "\033[97;40m{}\033[0m"  # a terminal with a light theme would otherwise invert the code


def _reachable_hosts(host: str) -> list[str]:
    """Return the hosts at which others reach a server that listens on `host`."""
    if host not in _EVERY_INTERFACE:
        return [host]
    running = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = [
        entry.address
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in running and entry.family == socket.AF_INET and not is_loopback(entry.address)
    ]
    return sorted(found, key=lambda address: address.startswith("169.254.")) or ["127.0.0.1"]


def _address(host: str, port: int, key: str | None) -> str:
    plain = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    return f"{plain}/?{KEY_PARAMETER}={key}" if key else plain


def own_address(host: str, port: int, key: str | None) -> str:
    """Return the address for a browser on this machine."""
    return _address({"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port, key)


def qr_code(address: str) -> str:
    """Draw an address as a QR code, in which block characters are the light modules."""
    drawn = io.StringIO()
    segno.make_qr(address).terminal(drawn, compact=True)
    return drawn.getvalue()


def _can_print_blocks() -> bool:
    return "▀▄█".encode(sys.stdout.encoding, "ignore").decode(sys.stdout.encoding) == "▀▄█"


def _what_is_shared(sharing: Sharing) -> str:
    if sharing.share == (DEMO,):
        said = f"It shows the demo alone. Add runs of your own with {setting('share', 'RUN,...')}."
    elif sharing.share == (ALL,):
        said = "It shows the demo and every run in your store."
    else:
        said = f"It shows the demo and, from your store, {', '.join(sharing.share)}."
    if not sharing.read_only:
        said += " Whoever has the key can run jobs on this machine"
        if sharing.share == (ALL,):
            said += " and delete your runs."
        else:
            from depthcal.dashboard.shown import visitors_path  # here, because it imports DuckDB

            said += f". Their runs are kept in {visitors_path()}."
    return worded(said, as_flag)


def announce(host: str, port: int, key: str | None, sharing: Sharing) -> None:
    """Print where the dashboard is. For other machines, add what they will see and a QR code."""
    addresses = [_address(each, port, key) for each in _reachable_hosts(host)]
    lines = [f"depthcal is at {' and '.join(addresses)} (Ctrl-C stops it)"]
    if sharing.is_shared:
        lines.append(_what_is_shared(sharing))
    if not is_loopback(host) and _can_print_blocks():
        if len(addresses) > 1:
            lines.append(
                worded(f"The code opens the first address. {setting('host')} picks another.", as_flag)
            )
        code = qr_code(addresses[0]).splitlines()
        lines += map(_WHITE_ON_BLACK.format, code) if sys.stdout.isatty() else code
    print("\n".join(lines), flush=True)
