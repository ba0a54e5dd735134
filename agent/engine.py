"""What all the questions about one folder share: its sandbox, the tools and the model."""

import asyncio
import copy
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagrep.agent import users
from dagrep.agent.errors import SetupError
from dagrep.agent.execute.actions import Action, Builtin, limits_of
from dagrep.agent.execute.extract.tool import Extract
from dagrep.agent.execute.llm_tool import LlmTool
from dagrep.agent.model.choice import ModelLoader
from dagrep.agent.retry import Breaker
from dagrep.agent.settings import Settings
from dagrep.agent.users import Root, RootFunction
from dagrep.agent.wanted import Wanted
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.sandbox import Sandbox

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

    from dagrep.agent.look_ahead import LookAhead
    from dagrep.agent.profile import Profile

logger = logging.getLogger(__name__)

_OPEN_CACHES = 64


class Engine:
    """Building one touches no file, since a server may do so on its event loop."""

    def __init__(
        self,
        root: Root | RootFunction | None,
        model: "BaseChatModel | str | None" = None,
        tools: Sequence["BaseTool"] = (),
        write_tools: Sequence["BaseTool"] = (),
        **settings: Any,
    ) -> None:
        if isinstance(model, str):
            settings["model"], model = model, None
        self.settings = Settings.load(**settings)
        self.actions: dict[str, Action] = {name: Builtin(tool) for name, tool in TOOLS.items()}
        self.actions |= {"llm": LlmTool(), "extract": Extract()}
        for writes, group in ((False, tools), (True, write_tools)):
            for tool in group:
                self._add(tool, writes)
        self.breakers = {name: Breaker(name, self.settings) for name in self.actions}
        self._root = self.settings.root.split(os.pathsep) if root is None else root
        self.store = Store(self.settings.home.expanduser(), self.settings.cache_mb)
        self._store_in = lru_cache(_OPEN_CACHES)(partial(Store, max_mb=self.settings.cache_mb))
        # All of it is withheld, also where this engine is one user's and has a part as its home.
        self._private = self.settings.home.expanduser()
        self._given_model = model
        self.wanted = Wanted()
        self.ahead: LookAhead | None = None
        self._sandbox: Sandbox | None = None
        self._is_given_files = False

    @cached_property
    def models(self) -> ModelLoader:
        return ModelLoader(self._given_model, self.settings, _local_model)

    @cached_property
    def fast_models(self) -> ModelLoader:
        """For the calls that a plan's nodes make."""
        if not self.settings.fast_model:
            return self.models
        own = {"model": self.settings.fast_model, "reasoning_effort": None}
        return ModelLoader(None, self.settings.model_copy(update=own), _local_model)

    async def profile(self, settings: Settings) -> "Profile":
        """The one place that tells the kinds of model apart."""
        from dagrep.agent.profile import Profile

        model = await self.models.get()
        if not model.embedded:
            return Profile(self.actions, settings, model.window)
        from dagrep.agent.local.profile import Embedded

        return Embedded(self.actions, settings, model.window)

    @contextmanager
    def looking_ahead(self, question: str) -> Iterator[None]:
        """Start the first look now, for the one question that is asked within."""
        from dagrep.agent.look_ahead import LookAhead
        from dagrep.agent.profile import Profile

        call = Call(self.open(), limits_of(self.settings), self.new_cache())
        profile = Profile(self.actions, self.settings, window=None)
        self.ahead = ahead = LookAhead(profile, call, question.strip())
        try:
            yield
        finally:
            self.ahead = None
            ahead.stop()

    async def for_user(self, user: Any, thread_id: str | None) -> "Engine":
        """This one, or with a function as the root, one with that user's folder and own home."""
        if not callable(self._root):
            return self
        user = users.authenticated(user)
        home = users.home_of(user, self._private)
        engine = copy.copy(self)
        engine.models, engine.fast_models = self.models, self.fast_models
        engine.settings = self.settings.model_copy(update={"home": home})
        engine.store = self._store_in(home)
        engine._root = await users.chosen_root(self._root, user, thread_id)
        try:
            await engine.sandbox()
        except SetupError as error:
            logger.warning("A user's folder cannot be opened: %s", error)
            raise users.NoFolder from error
        return engine

    def open(self) -> Sandbox:
        """Raises SetupError if the folder cannot be read."""
        if callable(self._root):
            raise SetupError("Only create_graph takes a function as the root. Name a folder.")
        if self._sandbox is None:
            if self._root in ([], ()) and not self._is_given_files:
                raise SetupError("no folder was given")
            settings = self.settings
            try:
                self._sandbox = Sandbox(
                    self._root,
                    deny=settings.deny,
                    allow=settings.allow,
                    private=(self._private.absolute(),),
                    include_ignored=settings.include_ignored,
                    ripgrep=settings.ripgrep,
                )
            except ToolError as error:
                raise SetupError(str(error)) from error
        return self._sandbox

    def give(self, files: Mapping[str, Path | bytes]) -> None:
        """Add files, such as piped data, to what every later question sees."""
        self._is_given_files = True
        self._sandbox = self.open().with_files(files)

    async def sandbox(self) -> Sandbox:
        return self._sandbox or await asyncio.to_thread(self.open)

    def new_cache(self) -> CallCache | None:
        """The cache, with a snapshot that has yet to see the tree."""
        snapshot = Snapshot(by_content=self.settings.cache_check == "hash")
        return CallCache(self.store, snapshot) if self.settings.cache else None

    def _add(self, tool: "BaseTool", writes: bool) -> None:
        from langchain_core.tools import BaseTool

        from dagrep.agent.execute.user_tools import UserTool

        if not isinstance(tool, BaseTool):
            raise TypeError(f"{tool!r} is not a LangChain tool; decorate it with @tool")
        if isinstance(self.actions.get(tool.name), UserTool):  # it replaces a built-in one
            raise SetupError(f"There is already a tool named {tool.name!r}. Rename yours.")
        self.actions[tool.name] = UserTool(tool, writes=writes)


def _local_model(name: str | None, settings: Settings) -> "BaseChatModel":
    from dagrep.agent.local.loading import load_local_model

    return load_local_model(name, settings.home, context_tokens=settings.context_tokens)
