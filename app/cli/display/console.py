"""A rich console that takes no text for markup."""

from typing import IO, cast

from rich.console import Console

from dagrep.cli.streams import Stream


def console_for(stream: Stream) -> Console:
    return Console(
        file=cast(IO[str], stream),
        force_terminal=stream.isatty(),
        markup=False,
        emoji=False,
        highlight=False,
    )
