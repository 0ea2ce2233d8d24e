"""Where a server listens, and whom it answers."""

import secrets
import socket
from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from fewlabel.core.errors import FewLabelError

LOOPBACK = "127.0.0.1"


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 picks a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError) as error:  # The second is for a name that cannot be encoded.
        other = "--port" if host == LOOPBACK else "--host or --port"
        raise FewLabelError(
            f"Cannot use port {port} of {host} ({error}). Name another {other}."
        ) from None
    # Inherited by each connection. Otherwise a reply's body waits 40 ms behind its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """The address of a listening socket, as a URL without a path."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(host: str | None) -> bool:
    """Whether a name or an address can only mean this machine."""
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_local_request(headers: Mapping[str, str]) -> bool:
    """Whether a request to a loopback server does not come from a web site in the user's browser.

    A site's page sends its own `Origin`. A site that points its DNS at this machine, to seem to be
    the server's own page, sends its name as the `Host`.
    """
    own = f"http://{headers.get('host', '')}"
    try:
        return is_loopback(urlsplit(own).hostname) and headers.get("origin", own) == own
    except ValueError:
        return False


def new_token() -> str:
    """A secret that cannot be guessed."""
    return secrets.token_hex(24)


def is_token(given: str, token: str) -> bool:
    """Compare in a time that tells nothing about the token."""
    return secrets.compare_digest(given.encode(), token.encode())
