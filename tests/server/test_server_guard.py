"""The guard, alone and in front of the dev server's own routes."""

import json

import httpx
import pytest
from starlette.responses import PlainTextResponse
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dagrep.agent.errors import SetupError
from dagrep.web.guard import STUDIO_ORIGIN, Guard
from dagrep.web.settings import ServerSettings
from support.servers import new_thread, question

FOREIGN = "https://other.example"


async def status(headers, method="GET", **settings):
    guard = Guard(PlainTextResponse("ok"), ServerSettings.load(**settings))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(guard)) as http:
        return (await http.request(method, "http://localhost:8000", headers=headers)).status_code


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        *[(host, 200) for host in ("LOCALHOST", "127.0.0.1:9", "[::1]:9", "docs.example:443")],
        *[(host, 200) for host in ("a.corp.example", "a.b.corp.example:8")],
        *[(host, 403) for host in ("", "other.example", "localhost.other.example", "[::2]")],
        *[(host, 403) for host in ("mycorp.example", "a.docs.example", "localhost:1@a.example")],
    ],
)
async def test_hosts(host, expected, monkeypatch):
    monkeypatch.setenv("DAGREP_ALLOWED_HOSTS", "Docs.example:8000, *.corp.example")
    assert await status({"host": host}) == expected


async def test_a_star_allows_any_host_but_no_further_origin():
    assert await status({"host": "other.example"}, allowed_hosts="*") == 200
    assert await status({"origin": FOREIGN}, allowed_hosts="*") == 403


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        *[(o, 200) for o in (STUDIO_ORIGIN, "http://localhost:8000", "https://app.example")],
        *[(o, 403) for o in (FOREIGN, "null", "", "http://localhost:3000", "http://app.example")],
        *[(o, 403) for o in (f"{STUDIO_ORIGIN}.other.example", "http://smith.langchain.com")],
    ],
)
async def test_origins(origin, expected, monkeypatch):
    monkeypatch.setenv("DAGREP_ALLOWED_ORIGINS", "https://App.example:443/")
    assert await status({"origin": origin}) == expected


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"authorization": "bearer sésame"}, 200),
        ({"x-api-key": "sésame"}, 200),
        ({"x-api-key": "another", "authorization": "Bearer sésame"}, 200),
        ({}, 401),
        ({"x-api-key": "sés"}, 401),
        ({"authorization": "Basic sésame"}, 401),
        ({"origin": STUDIO_ORIGIN, "access-control-request-method": "GET"}, 401),
        ({"x-api-key": "sésame", "origin": FOREIGN}, 403),
    ],
)
async def test_keys(headers, expected):
    encoded = {name: value.encode() for name, value in headers.items()}
    assert await status(encoded, api_key="sésame\n") == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DAGREP_API_KEY", " \n"),
        ("DAGREP_ALLOWED_HOSTS", "https://docs.example"),
        ("DAGREP_ALLOWED_HOSTS", "*docs.example"),
        ("DAGREP_ALLOWED_ORIGINS", "app.example"),
        ("DAGREP_ALLOWED_ORIGINS", "https://app.example/chat"),
        ("DAGREP_ALLOWED_ORIGINS", "*"),
    ],
)
def test_a_setting_that_could_never_match_is_refused(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=name):
        ServerSettings.load()


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, headers={"x-api-key": server.key}) as http:
        yield http


def test_every_route_needs_the_key(server, http):
    paths = http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    assert {("post", "/runs/wait"), ("get", "/ok")} <= set(routes)
    routes += [("get", "/"), ("get", "/docs"), ("get", "/openapi.json"), ("post", "/mcp")]
    del http.headers["x-api-key"]
    assert [route for route in routes if http.request(*route).status_code != 401] == []


@pytest.mark.parametrize("foreign", [{"origin": FOREIGN}, {"host": "other.example"}])
def test_another_site_cannot_start_a_run(foreign, http, model):
    run = json.dumps({"assistant_id": "dagrep", "input": question("?")})
    reply = http.post("/runs/wait", content=run, headers={"content-type": "text/plain", **foreign})
    assert reply.status_code == 403
    assert "DAGREP_ALLOWED_" in reply.json()["detail"]
    assert model.requests == []


def test_studio_passes_its_preflight_and_can_read_replies(http):
    studio = {"origin": STUDIO_ORIGIN}
    made = http.post("/threads", json={}, headers=studio)
    del http.headers["x-api-key"]
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-api-key",
    }
    preflight = http.options("/threads", headers=studio | asking)
    keyless = http.post("/threads", json={}, headers=studio)
    assert [reply.status_code for reply in (made, preflight, keyless)] == [200, 200, 401]
    for reply in (made, preflight, keyless):
        assert reply.headers["access-control-allow-origin"] in ("*", STUDIO_ORIGIN)


async def test_websockets_are_guarded_too(server, client):
    url = f"ws://127.0.0.1:{server.port}/threads/{await new_thread(client)}/stream/events"
    key = {"x-api-key": server.key}
    with connect(url, origin=STUDIO_ORIGIN, additional_headers=key) as socket:
        assert socket.response.status_code == 101
    for origin, headers in ((FOREIGN, key), (STUDIO_ORIGIN, {})):
        with (
            pytest.raises(InvalidStatus, match="403"),
            connect(url, origin=origin, additional_headers=headers),
        ):
            pass
