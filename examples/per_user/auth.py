"""The server's own authentication: who is calling, and which threads are theirs."""

import hmac
import os

from langgraph_sdk import Auth

auth = Auth()
TOKENS = {name: os.environ[f"{name.upper()}_TOKEN"] for name in ("ada", "bob")}


@auth.authenticate
async def who(headers):
    # LangGraph's server gives bytes, and Aegra gives text.
    sent = os.fsencode(headers.get(b"authorization") or headers.get("authorization", ""))
    for name, token in TOKENS.items():
        if token and hmac.compare_digest(sent, f"Bearer {token}".encode()):
            return {"identity": name}
    raise Auth.exceptions.HTTPException(401, "Send your token as `Authorization: Bearer TOKEN`.")


@auth.on
async def nothing_else(ctx, value):
    return False


@auth.on.threads
async def own_threads(ctx, value):
    owner = {"owner": ctx.user.identity}
    if isinstance(metadata := value.setdefault("metadata", {}), dict):
        metadata.update(owner)  # in place, or the server does not see it
    return owner


@auth.on(resources="assistants", actions=["read", "search"])
async def shared_assistants(ctx, value):
    return True
