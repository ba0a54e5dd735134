"""Where `dagrep serve` listens."""

import errno
import ipaddress
import socket

from dagrep.agent.errors import SetupError


def listen(host: str, port: int, *, has_key: bool) -> socket.socket:
    """Raises SetupError, also for an address beyond loopback that no key would protect."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SetupError(f"--host {host!r} is no address that this machine knows.") from error
    family, *_, address = found[0]
    if not has_key and not ipaddress.ip_address(address[0]).is_loopback:
        raise SetupError(
            f"On {host}, other machines could read the folder. Set DAGREP_API_KEY to a long "
            "random key, or leave out --host."
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is in use. Choose another with --port; 0 takes any that is free."
            ) from error
        raise SetupError(
            f"Cannot listen: {error.strerror}. Choose another --host or --port."
        ) from error


def is_everywhere(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_unspecified


def url_host(host: str, listener: socket.socket) -> str:
    """The name under which a browser on this machine reaches it."""
    if is_everywhere(listener):
        return "[::1]" if listener.family == socket.AF_INET6 else "127.0.0.1"
    return f"[{host.strip('[]')}]".lower() if ":" in host else host.lower()
