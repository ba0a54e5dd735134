"""What `dagrep serve` takes in a request. Other fields of LangGraph's API are ignored."""

from typing import Annotated, Any, Literal, Self

import orjson
from fastapi import HTTPException
from pydantic import BaseModel, Field, StringConstraints, model_validator
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as AsgiMessage

MAX_BODY_BYTES = 2_000_000  # room for the largest plan that a person may edit


class Metadata(BaseModel):
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Thread(BaseModel):
    metadata: Metadata


class ThreadQuery(BaseModel):
    limit: int = Field(10, ge=1, le=1_000)
    offset: int = Field(0, ge=0, le=10**9)


class Message(BaseModel):
    """A question, or the removal of an answer that is to be tried again."""

    role: Literal["user", "remove"]
    content: str = Field(max_length=200_000)
    id: str | None = Field(None, pattern=r"^[\w-]{1,100}$")


class Input(BaseModel):
    messages: list[Message] = Field(min_length=1, max_length=2)

    @model_validator(mode="after")
    def _asks(self) -> Self:
        if self.messages[-1].role != "user" or not self.messages[-1].content.strip():
            raise ValueError("the last message must be a question")
        return self


class Resume(BaseModel):
    resume: Annotated[str | list[Any] | dict[str, Any], Field(min_length=1)]

    @model_validator(mode="after")
    def _can_be_saved(self) -> Self:
        try:
            orjson.dumps(self.resume)
        except orjson.JSONEncodeError as error:  # such as half a character, or a huge number
            raise ValueError(str(error)) from error
        return self


class NewRun(BaseModel):
    input: Input | None = None
    command: Resume | None = None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.input is None) == (self.command is None):
            raise ValueError("give either input or command")
        return self


class BodyLimit:
    """ASGI middleware. It counts what arrives, since a request need not say its length."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> AsgiMessage:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY_BYTES:
                raise HTTPException(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
            return message

        await self._app(scope, counted, send)
