"""The `http.app` of langgraph.json. A server adds its own routes to it, so the guard covers all."""

from functools import partial

from fastapi import FastAPI

from dagrep.agent.engine import Engine
from dagrep.web.guard import Guard
from dagrep.web.hosts import open_thread, visit
from dagrep.web.mcp_answers import McpAnswers
from dagrep.web.page import PUBLIC, page_routes
from dagrep.web.results import result_routes
from dagrep.web.settings import ServerSettings

_settings = ServerSettings.load()
# For the viewer, where the exported graph is a host's own. That may have nothing to do with the
# working folder, so only one that was named counts.
_engine = Engine(None) if "root" in _settings.model_fields_set else None

app = FastAPI(title="dagrep")  # Aegra takes no plain Starlette app
app.include_router(page_routes(partial(visit, fallback=_engine)))
app.include_router(result_routes(open_thread))
app.add_middleware(McpAnswers)
app.add_middleware(Guard, settings=_settings, public=PUBLIC)
