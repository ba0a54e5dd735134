"""Which GGUF file a source stands for. What is on disk is used without asking the network."""

import hashlib
import logging
import re
from collections.abc import Callable, Collection
from pathlib import Path

from filelock import FileLock, Timeout

from dagrep.agent.errors import SetupError
from dagrep.agent.local import hub

logger = logging.getLogger(__name__)

DEFAULT_REPO, DEFAULT_QUANT = "unsloth/Qwen3-4B-Instruct-2507-GGUF", "Q4_K_M"
FALLBACK_REPO = "HuggingFaceTB/SmolLM3-3B"

# Raise it whenever convert.py would write a different file.
FORMAT_VERSION = 1

PREFERRED_QUANTS = ("Q4_K_M", "Q4_0", "Q5_K_M", "Q8_0")
DESCRIPTION_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)
REPO = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>[\w.-]+))?", re.ASCII)
SHARD = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")


def locate(source: str | None, models: Path) -> tuple[str, Path]:
    """The model's name and its file, downloaded or converted into `models` if need be."""
    if not source:
        return _default(models)
    path = Path(source).expanduser().absolute()
    if path.is_file():
        return path.stem, path
    if path.is_dir():
        return path.resolve().name, _from_folder(path, models)
    match = REPO.fullmatch(source)
    if not match or match["repo"].lower().endswith(".gguf"):
        raise SetupError(
            f"There is no model at {source}. "
            "Name a .gguf file, a folder of safetensors, or a hub repository as OWNER/NAME."
        )
    return source, _from_hub(match["repo"], match["quant"], models)


def _default(models: Path) -> tuple[str, Path]:
    if file := _downloaded(DEFAULT_REPO, DEFAULT_QUANT):
        return DEFAULT_REPO, file
    # A refusal is remembered once the fallback works, so that later starts need no network.
    refused = models / "default-refused"
    if not refused.exists():
        try:
            return DEFAULT_REPO, _from_hub(DEFAULT_REPO, DEFAULT_QUANT, models)
        except hub.Refused as error:
            logger.debug("%s", error)
    logger.warning(
        "The hub refused the default model, so dagrep uses %s. To try again, use -m local:%s",
        FALLBACK_REPO,
        DEFAULT_REPO,
    )
    file = _from_hub(FALLBACK_REPO, None, models)
    refused.touch()
    return FALLBACK_REPO, file


def _from_folder(folder: Path, models: Path) -> Path:
    if chosen := choose_gguf([file.name for file in folder.iterdir()], None):
        return folder / chosen[0]
    weights = sorted(folder.glob("model*.safetensors"))
    if not weights:
        raise SetupError(f"{folder} has no .gguf or model.safetensors file. Name one that does.")
    files = [*weights, *(folder / name for name in DESCRIPTION_FILES if (folder / name).exists())]
    stamps = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]
    return _converted(f"{folder.resolve().name}-{digest}", models, lambda: folder)


def _from_hub(repo: str, quant: str | None, models: Path) -> Path:
    name = repo.replace("/", "--")
    if file := _downloaded(repo, quant):
        return file
    if not quant:
        if _stored(name, models).exists():
            return _stored(name, models)
        for folder in hub.snapshots(repo):
            needed = ("model.safetensors", *DESCRIPTION_FILES[:3])
            if all((folder / file).exists() for file in needed):
                return _converted(name, models, folder.absolute)

    listing = hub.list_files(repo)
    if chosen := choose_gguf(listing.sizes, quant):
        hub.announce(listing, chosen)
        return hub.download(listing, chosen) / chosen[0]
    weights = [file for file in listing.sizes if re.fullmatch(r"model[^/]*\.safetensors", file)]
    if quant or not weights:
        offered = ", ".join(file for file in listing.sizes if file.endswith(".gguf"))
        raise SetupError(
            f"{repo} has no {quant or 'GGUF or safetensors'} model. "
            + (f"Choose from {offered[:400]}." if offered else "Name a repository of GGUF files.")
        )
    return _converted(name, models, lambda: _download_weights(listing, weights))


def _download_weights(listing: hub.Listing, weights: list[str]) -> Path:
    from dagrep.agent.local.convert import Checkpoint

    description = [file for file in DESCRIPTION_FILES if file in listing.sizes]
    hub.announce(listing, description + weights)
    # Learn that a model cannot be converted before fetching its gigabytes.
    Checkpoint.read(hub.download(listing, description))
    return hub.download(listing, weights)


def _downloaded(repo: str, quant: str | None) -> Path | None:
    for folder in hub.snapshots(repo):
        files = [file for file in folder.rglob("*.gguf") if file.exists()]
        if chosen := choose_gguf([file.relative_to(folder).as_posix() for file in files], quant):
            return folder / chosen[0]
    return None


def choose_gguf(files: Collection[str], quant: str | None) -> list[str]:
    """The file of the wanted or the most useful quantization; all parts, if it is split."""
    builds: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file:  # mmproj is a model's vision half
            builds.setdefault(SHARD.sub(".gguf", file), []).append(file)
    whole = [name for name in sorted(builds, key=len) if _is_whole(builds[name])]
    for wanted in [quant] if quant else PREFERRED_QUANTS:
        ending = re.compile(rf"(^|[-._/]){re.escape(wanted)}(\.gguf)?$", re.IGNORECASE)
        for name in filter(ending.search, whole):
            return builds[name]
    return builds[whole[0]] if whole and not quant else []


def _is_whole(parts: list[str]) -> bool:
    shard = SHARD.search(parts[0])
    return not shard or int(shard[1]) == len(parts)


def _stored(name: str, models: Path) -> Path:
    return models / f"{name}.v{FORMAT_VERSION}.gguf"


def _converted(name: str, models: Path, fetch: Callable[[], Path]) -> Path:
    """Convert once, however many processes ask. The file appears whole or not at all."""
    target = _stored(name, models)
    if target.exists():
        return target
    from dagrep.agent.local.convert import convert  # numpy is slow to import

    lock = FileLock(target.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.info("Waiting for another dagrep that is preparing this model.")
        lock.acquire()
    draft = target.with_suffix(".part")
    try:
        if not target.exists():
            convert(fetch(), draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        lock.release()
    return target
