"""ASGI middleware that keeps other sites, and callers without the key, away from the folder.

CORS only hides replies: a `text/plain` POST or a WebSocket from any page would still start a run.
So the Origin is checked on the request itself. The Host is checked too, since a site that points
its own name at this machine (DNS rebinding) is, to the browser, the same origin.
"""

import hashlib
import hmac
from collections.abc import Container, Sequence

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dagrep.web.settings import ServerSettings, host_name

STUDIO_ORIGIN = "https://smith.langchain.com"
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        settings: ServerSettings,
        public: Container[str] = (),
        origins: Sequence[str] = (STUDIO_ORIGIN,),
    ) -> None:
        """`public` paths can be read without the key. `origins` add to those in the settings."""
        self._app, self._public = app, public
        self._hosts = (*_LOOPBACK, *settings.allowed_hosts)
        self._origins = (*origins, *settings.allowed_origins)
        key = settings.api_key
        self._key_digest = _digest(key.get_secret_value().encode()) if key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        if refusal is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)  # before the handshake, this is a 403
        else:
            await refusal(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._knows_host(host):
            return _error(403, f"The host {host!r} is not in DAGREP_ALLOWED_HOSTS.")
        if origin is not None and not self._knows_origin(origin.lower(), host):
            return _error(403, f"The origin {origin!r} is not in DAGREP_ALLOWED_ORIGINS.")
        if self._has_key(headers) or self._is_public(scope) or _is_preflight(scope, headers):
            return None
        refusal = _error(401, "Send DAGREP_API_KEY as `Authorization: Bearer KEY` or `x-api-key`.")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        if origin:  # or its page could not read why it was refused
            refusal.headers.update({"Access-Control-Allow-Origin": origin, "Vary": "Origin"})
        return refusal

    def _knows_host(self, host: str) -> bool:
        name = host_name(host)
        return name is not None and any(
            name.endswith(known[1:]) if known.startswith("*") else name == known
            for known in self._hosts
        )

    def _knows_origin(self, origin: str, host: str) -> bool:
        # Either scheme is the server's own, since a proxy in front of it may end TLS.
        return origin in (*self._origins, f"http://{host}", f"https://{host}")

    def _is_public(self, scope: Scope) -> bool:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        return scope.get("method") == "GET" and path in self._public

    def _has_key(self, headers: Headers) -> bool:
        if self._key_digest is None:
            return True
        scheme, _, token = headers.get("authorization", "").partition(" ")
        # Either will do: LangGraph's SDK fills x-api-key with a LangSmith key of its own accord.
        offered = (token if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
        return any(
            hmac.compare_digest(_digest(key.strip(" ").encode("latin-1")), self._key_digest)
            for key in offered
        )


def _is_preflight(scope: Scope, headers: Headers) -> bool:
    """A browser asks whether it may send the key, and never sends it with that question."""
    asks = "origin" in headers and "access-control-request-method" in headers
    return asks and scope.get("method") == "OPTIONS"


def _digest(key: bytes) -> bytes:
    """Digests are all of one length, so comparing them does not give away the key's."""
    return hashlib.sha256(key).digest()


def _error(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
