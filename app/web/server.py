"""The `http.app` of langgraph.json. A server adds its own routes to it, so the guard covers all."""

from fastapi import FastAPI

from dagrep.web.guard import Guard
from dagrep.web.settings import ServerSettings

app = FastAPI(title="dagrep")  # Aegra takes no plain Starlette app
app.add_middleware(Guard, settings=ServerSettings.load())
