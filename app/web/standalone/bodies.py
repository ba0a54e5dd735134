"""What `dagrep serve` takes in a request. Other fields of LangGraph's API are ignored."""

from typing import Annotated, Any, Literal, Self

import orjson
from fastapi import HTTPException
from pydantic import BaseModel, Discriminator, Field, StringConstraints, Tag, model_validator
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as AsgiMessage

from dagrep.graphs.state import Context

MAX_BODY_BYTES = 2_000_000  # room for the largest plan that a person may edit
MAX_QUESTION_CHARS = 200_000
TOO_LONG = "Attach a long text as a file, and ask about it."

Question = Annotated[str, Field(max_length=MAX_QUESTION_CHARS)]


class Metadata(BaseModel):
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Thread(BaseModel):
    metadata: Metadata


class ThreadQuery(BaseModel):
    limit: int = Field(10, ge=1, le=1_000)
    offset: int = Field(0, ge=0, le=10**9)


class TextBlock(BaseModel):
    type: Literal["text"]
    text: Question


class FileBlock(BaseModel):
    type: Literal["file"]
    filename: str = Field(max_length=1_000)
    base64: str = Field(pattern=r"^[A-Za-z0-9+/=]*$")
    mime_type: str = Field("", max_length=200)


Blocks = list[Annotated[TextBlock | FileBlock, Field(discriminator="type")]]


class Message(BaseModel):
    """A question, or the removal of an answer that is to be tried again."""

    role: Literal["user", "remove"]
    content: Annotated[
        Annotated[Question, Tag("text")] | Annotated[Blocks, Tag("blocks")],
        Discriminator(lambda value: "blocks" if isinstance(value, list) else "text"),
    ]
    id: str | None = Field(None, pattern=r"^[\w-]{1,100}$")

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "".join(block.text for block in self.content if isinstance(block, TextBlock))


class Input(BaseModel):
    messages: list[Message] = Field(min_length=1, max_length=2)
    # Read only so that the graph can say that they were not applied.
    root: Any = Field(None, exclude=True)
    deny: Any = Field(None, exclude=True)
    allow: Any = Field(None, exclude=True)

    @model_validator(mode="after")
    def _asks(self) -> Self:
        if self.messages[-1].role != "user" or not self.messages[-1].text.strip():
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
    context: Context | None = None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.input is None) == (self.command is None):
            raise ValueError("give either input or command")
        return self


class BodyLimit:
    """ASGI middleware. It counts what arrives, since a request need not say its length."""

    def __init__(self, app: ASGIApp, attachment_mb: int) -> None:
        self._app, self._attachment_mb = app, attachment_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, start = 0, bytearray()

        async def counted() -> AsgiMessage:
            nonlocal size
            message = await receive()
            size += len(body := message.get("body", b""))
            start.extend(body[: MAX_BODY_BYTES - len(start)])
            if size > MAX_BODY_BYTES and b'"base64"' not in start:
                limit = f"A request may have at most {MAX_BODY_BYTES:,} bytes."
                raise HTTPException(413, f"{limit} {TOO_LONG}")
            if size > MAX_BODY_BYTES + (self._attachment_mb << 20) * 4 // 3:
                limit = f"{self._attachment_mb:,} MB (DAGREP_MAX_ATTACHMENT_MB)"
                raise HTTPException(413, f"The files of one question may have at most {limit}.")
            return message

        await self._app(scope, counted, send)
