"""The settings that only a server reads."""

import re

from pydantic import SecretStr, field_validator

from dagrep.agent.settings import Globs, Settings

_NAME = r"[\w.-]+|\[[0-9a-f:.]+\]"
_HOST = re.compile(rf"(?P<name>{_NAME})(?::\d+)?", re.ASCII)
_HOST_PATTERN = re.compile(rf"(?P<name>\*|\*\.[\w.-]+|{_NAME})(?::\d+)?", re.ASCII)
_ORIGIN = re.compile(rf"(?P<scheme>[a-z][a-z0-9+.-]*)://(?:{_NAME})(?::\d+)?", re.ASCII)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class ServerSettings(Settings):
    api_key: SecretStr | None = None
    """When set, every request must carry it."""
    allowed_hosts: Globs = ()
    """Names that the server answers to, besides loopback: `example.com`, `*.example.com`, `*`."""
    allowed_origins: Globs = ()
    """Sites whose pages may call the server, besides its own and Studio's."""

    @field_validator("api_key")
    @classmethod
    def _trim(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        # A secret read from a file ends in a line break, which no header can carry.
        if trimmed := key.get_secret_value().strip():
            return SecretStr(trimmed)
        raise ValueError("it is blank")

    @field_validator("allowed_hosts")
    @classmethod
    def _names(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_host_pattern(host) for host in hosts)

    @field_validator("allowed_origins")
    @classmethod
    def _as_browsers_send_them(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_origin(origin) for origin in origins)


def host_name(header: str) -> str | None:
    """A Host header without its port, or None if it is malformed."""
    match = _HOST.fullmatch(header.lower())
    return match["name"] if match else None


def _host_pattern(text: str) -> str:
    if match := _HOST_PATTERN.fullmatch(text.lower()):
        return match["name"]
    raise ValueError("write each host as example.com or *.example.com")


def _origin(text: str) -> str:
    if match := _ORIGIN.fullmatch(text.lower().removesuffix("/")):
        return match[0].removesuffix(_DEFAULT_PORTS.get(match["scheme"], ""))
    raise ValueError("write each origin as https://example.com, with no path or wildcard")
