"""`dagrep serve`: the chat page."""

from typing import Annotated

from typer import Option

from dagrep.cli import options, signals, streams
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit
from dagrep.text import one_line

app = new_app()

Port = Annotated[
    int, Option("--port", metavar="N", min=0, max=65535, help="The port; 0 takes a free one.")
]
Host = Annotated[
    str, Option("--host", metavar="HOST", help="The address. Beyond loopback, set DAGREP_API_KEY.")
]


@app.command(cls=Command)
def serve(
    paths: options.Paths = None,
    port: Port = 8642,
    host: Host = "127.0.0.1",
    model: options.Model = None,
    instructions: options.Instructions = None,
    mode: options.Mode = None,
    review_plan: options.ReviewPlan = False,
    max_rounds: options.MaxRounds = None,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
    no_cache: options.NoCache = False,
    tools: options.Tools = None,
    write_tools: options.WriteTools = None,
    mcp: options.Mcp = None,
) -> Exit:
    """Serve a chat page about each folder PATH (by default, this one).

    It prints the page's address, and runs until Ctrl-C.
    """
    chosen = options.Options.among(locals())
    return signals.run(_serve(chosen, host, port))


async def _serve(chosen: options.Options, host: str, port: int) -> Exit:
    from dagrep.web.settings import ServerSettings
    from dagrep.web.standalone import listening

    settings = ServerSettings.load()
    with listening.listen(host, port, has_key=settings.api_key is not None) as listener:
        with signals.blocking():  # the imports are slow, so a bad port or folder is reported first
            from dagrep.cli.engine import load_model, open_engine

            engine = open_engine(chosen)

            from dagrep.web.standalone.app import serve as serve_page

        load_model(engine)
        name = listening.url_host(host, listener)
        if listening.is_everywhere(listener) and not settings.allowed_hosts:
            streams.complain("Other machines get in only by a name in DAGREP_ALLOWED_HOSTS.")
        settings = settings.model_copy(update={"allowed_hosts": (*settings.allowed_hosts, name)})

        def ready() -> None:
            streams.out.print(f"http://{name}:{listener.getsockname()[1]}/chat")
            streams.err.print(one_line(f"Serving {engine.open().roots}. Ctrl-C stops."))

        await serve_page(engine, settings, chosen.permissions(), listener, ready)
    return Exit.ANSWERED
