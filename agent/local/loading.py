"""From `local` or `local:SOURCE` to a model that is ready to answer."""

import errno
from importlib.util import find_spec
from pathlib import Path

from dagrep.agent.errors import SetupError
from dagrep.agent.local.model import LocalChatModel
from dagrep.agent.local.runtime import Runtime

EXTRA_MODULES = ("xllamacpp", "gguf", "numpy", "huggingface_hub", "filelock")
CONTEXT_TOKENS = 8192
MAX_OUTPUT_TOKENS = 512


def load_local_model(
    source: str | None, home: Path, *, context_tokens: int | None = None
) -> LocalChatModel:
    """Fetch, convert and load a model as far as needed. Blocks; raises SetupError."""
    if missing := [name for name in EXTRA_MODULES if find_spec(name) is None]:
        raise SetupError(
            f"The local model needs {', '.join(missing)}: install dagrep's extra `local` "
            "(pip install '.[local]' in its clone), or choose a hosted model with -m."
        )
    from dagrep.agent.local.sources import locate  # needs the extra

    home = home.expanduser().absolute()
    models, states = home / "models", home / "prefixes"
    try:
        for folder in (home, models, states):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name, file = locate(source, models)
        runtime = Runtime(file, context_tokens or CONTEXT_TOKENS, states)
    except OSError as error:
        step = "Free some space" if error.errno == errno.ENOSPC else "Check that path"
        raise SetupError(
            f"Cannot set up the local model in {error.filename or home}: "
            f"{error.strerror or error}. {step}, or set DAGREP_HOME or HF_HOME to another folder."
        ) from error
    max_tokens = min(MAX_OUTPUT_TOKENS, runtime.context_tokens // 4)
    return LocalChatModel(
        runtime=runtime,
        name=name,
        max_tokens=max_tokens,
        profile={
            "max_input_tokens": runtime.context_tokens - max_tokens,
            "max_output_tokens": max_tokens,
        },
    )
