"""A folder for each user: asking the host's function, and where each user's data is kept."""

import asyncio
import hashlib
import inspect
import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from dagrep.agent.errors import SetupError
from dagrep.tools.fs.roots import Folder

logger = logging.getLogger(__name__)

Root = Folder | Sequence[Folder]
# Given the authenticated user and the thread's id, either of which may be None.
RootFunction = Callable[[Any, str | None], Root | Awaitable[Root | None] | None]


class NoFolder(SetupError):
    """The cause is only logged, since it would tell a client of the server's paths."""

    def __init__(self) -> None:
        super().__init__("There is no folder for this user. Ask whoever runs the server.")


def authenticated(user: Any) -> Any:
    """None for the stand-ins that servers make for a caller who did not sign in."""
    known = getattr(user, "identity", None) and getattr(user, "is_authenticated", True)
    return user if known else None


async def chosen_root(choose: RootFunction, user: Any, thread_id: str | None) -> Root:
    # Clients choose the ids of threads, and the function may well make a path of one.
    if thread_id and (thread_id.startswith((".", "~")) or Path(thread_id).name != thread_id):
        logger.warning("No folder was chosen for the thread %r: its id is a path.", thread_id)
        raise NoFolder
    try:
        root = await asyncio.to_thread(choose, user, thread_id)  # an async one only starts there
        if inspect.isawaitable(root):
            root = await root
    except Exception as error:  # the host's code may raise anything
        logger.exception("The function that was given as root= failed.")
        raise NoFolder from error
    if not root:  # an empty path would be the working folder
        raise NoFolder
    return root


def home_of(user: Any, home: Path) -> Path:
    if user is None:
        return home
    return home / "users" / hashlib.sha256(str(user.identity).encode()).hexdigest()[:32]
