"""What all the questions about one folder share: its sandbox, the tools and the model."""

import asyncio
import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dagrep.agent.errors import SetupError
from dagrep.agent.execute.actions import Action, Builtin
from dagrep.agent.execute.llm_tool import LlmTool
from dagrep.agent.model.choice import ModelLoader
from dagrep.agent.retry import Breaker
from dagrep.agent.settings import Settings
from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.roots import Folder
from dagrep.tools.fs.sandbox import Sandbox

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

    from dagrep.agent.profile import Profile

Root = Folder | Sequence[Folder]


class Engine:
    """Building one touches no file, since a server may do so on its event loop."""

    def __init__(
        self,
        root: Root | None,
        model: "BaseChatModel | str | None" = None,
        tools: Sequence["BaseTool"] = (),
        write_tools: Sequence["BaseTool"] = (),
        **settings: Any,
    ) -> None:
        if isinstance(model, str):
            settings["model"], model = model, None
        self.settings = Settings.load(**settings)
        self.actions: dict[str, Action] = {name: Builtin(tool) for name, tool in TOOLS.items()}
        self.actions["llm"] = LlmTool()
        for writes, group in ((False, tools), (True, write_tools)):
            for tool in group:
                self._add(tool, writes)
        self.breakers = {name: Breaker(name, self.settings) for name in self.actions}
        self._root = self.settings.root.split(os.pathsep) if root is None else root
        self.store = Store(self.settings.home.expanduser(), self.settings.cache_mb)
        self._given_model = model
        self._sandbox: Sandbox | None = None

    @cached_property
    def models(self) -> ModelLoader:
        return ModelLoader(self._given_model, self.settings, _local_model)

    @cached_property
    def fast_models(self) -> ModelLoader:
        """For the calls that a plan's nodes make."""
        if not self.settings.fast_model:
            return self.models
        settings = self.settings.model_copy(update={"model": self.settings.fast_model})
        return ModelLoader(None, settings, _local_model)

    async def profile(self, settings: Settings) -> "Profile":
        """The one place that tells the kinds of model apart."""
        from dagrep.agent.local.profiles import Embedded, Weak
        from dagrep.agent.profile import Profile

        model = await self.models.get()
        kind = Weak if model.weak else Embedded if model.embedded else Profile
        return kind(self.actions, settings, model.window)

    def open(self) -> Sandbox:
        """Raises SetupError if the folder cannot be read."""
        if self._sandbox is None:
            settings = self.settings
            try:
                self._sandbox = Sandbox(
                    self._root,
                    deny=settings.deny,
                    allow=settings.allow,
                    private=(settings.home.expanduser().absolute(),),
                    include_ignored=settings.include_ignored,
                    ripgrep=settings.ripgrep,
                )
            except ToolError as error:
                raise SetupError(str(error)) from error
        return self._sandbox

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
        if tool.name in self.actions:
            raise SetupError(f"There is already a tool named {tool.name!r}. Rename yours.")
        self.actions[tool.name] = UserTool(tool, writes=writes)


def _local_model(name: str | None, settings: Settings) -> "BaseChatModel":
    from dagrep.agent.local.loading import load_local_model

    return load_local_model(name, settings.home, context_tokens=settings.context_tokens)
