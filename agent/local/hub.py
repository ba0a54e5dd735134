"""Downloads from the Hugging Face hub, into the cache that other programs share."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants

from dagrep.agent.errors import SetupError
from dagrep.tools.core.humanize import size_text

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30


class Refused(SetupError):
    """The hub answered, and will not hand this model over."""


@dataclass(frozen=True)
class Listing:
    repo: str
    commit: str | None
    sizes: dict[str, int | None]  # mirrors may leave sizes out

    @property
    def folder(self) -> Path:
        return _snapshots_folder(self.repo) / (self.commit or "main")


def snapshots(repo: str) -> list[Path]:
    """The folders of this repository that are already on disk, newest first."""
    folders = _snapshots_folder(repo).glob("*/")
    return sorted(folders, key=lambda folder: folder.stat().st_mtime, reverse=True)


def list_files(repo: str) -> Listing:
    with _explained(repo):
        api = huggingface_hub.HfApi()
        info = api.model_info(repo, files_metadata=True, timeout=TIMEOUT_SECONDS)
    return Listing(repo, info.sha, {file.rfilename: file.size for file in info.siblings or []})


def announce(listing: Listing, files: list[str]) -> None:
    """Say what is about to be downloaded, once sure that it fits."""
    sizes = {file: _size(listing, file) for file in files if not (listing.folder / file).exists()}
    if not sizes:
        return
    total, cache = sum(sizes.values()), Path(constants.HF_HUB_CACHE)
    cache.mkdir(parents=True, exist_ok=True)
    if total > (free := shutil.disk_usage(cache).free):
        raise SetupError(
            f"{listing.repo} needs {size_text(total)} and {cache} has {size_text(free)} left. "
            "Free some space, or set HF_HOME to another folder."
        )
    largest = max(sizes, key=sizes.__getitem__)
    logger.info(
        "Downloading %s (%s, %s) to %s. This happens once.",
        *(listing.repo, largest, size_text(total), cache),
    )


def download(listing: Listing, files: list[str]) -> Path:
    """Fetch the files, with the hub's progress bars, and return their folder."""
    # One at a time in this thread, where Ctrl-C can reach it.
    for file in files:
        with _explained(listing.repo):
            huggingface_hub.hf_hub_download(listing.repo, file, revision=listing.commit)
    return listing.folder


def _snapshots_folder(repo: str) -> Path:
    return Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")


def _size(listing: Listing, file: str) -> int:
    if (size := listing.sizes[file]) is not None:
        return size
    with _explained(listing.repo):
        url = huggingface_hub.hf_hub_url(listing.repo, file, revision=listing.commit)
        return huggingface_hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS).size or 0


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    """Turn the hub's errors, which run to many lines, into one."""
    # Imported here, so that a model on disk starts without them.
    from httpx2 import HTTPError
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError as error:
        raise SetupError(f"{repo} is not a repository name. Write it as OWNER/NAME.") from error
    except (HTTPError, ConnectionError, errors.LocalEntryNotFoundError) as error:
        # A failed download arrives as "not in the cache", with the reason as its cause.
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
        if status in (401, 403, 404, 451):
            raise Refused(
                f"The hub refused {repo} (HTTP {status}). "
                "Check the name, and set HF_TOKEN if the model is gated or private."
            ) from error
        reason = f"HTTP {status}" if status else type(cause or error).__name__
        raise SetupError(
            f"Cannot download {repo} from {constants.ENDPOINT} ({reason}). "
            "Check the connection and try again, or name a file with -m local:FILE.gguf."
        ) from error
