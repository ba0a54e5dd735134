"""The embedded model as a LangChain chat model."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, ClassVar

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models.chat_models import (
    BaseChatModel,
    agenerate_from_stream,
    generate_from_stream,
)
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from pydantic import Field

from dagrep.agent.local.runtime import Runtime

# What crosses from the generating thread to the caller. None is the end.
Item = AIMessageChunk | Exception | None


class LocalChatModel(BaseChatModel):
    """Build one with `load_local_model`. A call takes `grammar=` (GBNF) and `max_tokens=`."""

    embedded: ClassVar[bool] = True

    runtime: Runtime = Field(exclude=True, repr=False)
    name: str
    max_tokens: int

    def close(self) -> None:
        """Free the model's memory now, not at exit. A later call loads it again."""
        self.runtime.server.stop()

    @property
    def _llm_type(self) -> str:
        return "dagrep-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model_name": self.name, "max_tokens": self.max_tokens}

    def _reply(
        self, messages: list[BaseMessage], stop: list[str] | None, given: dict[str, Any]
    ) -> Generator[AIMessageChunk]:
        options = {
            "temperature": given.get("temperature") or 0,
            "n_predict": given.get("max_tokens") or self.max_tokens,
            "grammar": given.get("grammar") or "",
            "stop": stop or [],
        }
        return self.runtime.reply(messages, options)

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        items: queue.SimpleQueue[Item] = queue.SimpleQueue()
        with _in_background(self._reply(messages, stop, kwargs), items.put):
            while chunk := _unwrap(items.get()):
                yield chunk

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        items: asyncio.Queue[Item] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def deliver(item: Item) -> None:
            with suppress(RuntimeError):  # the caller left, and closed its loop
                loop.call_soon_threadsafe(items.put_nowait, item)

        with _in_background(self._reply(messages, stop, kwargs), deliver):
            while chunk := _unwrap(await items.get()):
                yield chunk

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, stop, **kwargs))


@contextmanager
def _in_background(
    chunks: Generator[AIMessageChunk], deliver: Callable[[Item], None]
) -> Iterator[None]:
    """Deliver the chunks from a thread for as long as the block lasts."""
    abandoned = threading.Event()

    def pump() -> None:
        try:
            with closing(chunks):
                for chunk in chunks:
                    if abandoned.is_set():
                        return
                    deliver(chunk)
        except Exception as error:
            deliver(error)  # raised again in the caller
        else:
            deliver(None)

    # Not an executor, whose threads Python would wait for at exit.
    threading.Thread(target=pump, name="dagrep-local", daemon=True).start()
    try:
        yield
    finally:
        abandoned.set()


def _unwrap(item: Item) -> ChatGenerationChunk | None:
    if isinstance(item, Exception):
        raise item
    return None if item is None else ChatGenerationChunk(message=item)
