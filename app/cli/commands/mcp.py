"""`dagrep mcp`: a server for other agents, on stdin and stdout."""

from dagrep.cli import options, signals
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit, UsageError

app = new_app()


@app.command(cls=Command)
def mcp(
    paths: options.Paths = None,
    model: options.Model = None,
    instructions: options.Instructions = None,
    max_rounds: options.MaxRounds = None,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
    no_cache: options.NoCache = False,
) -> Exit:
    """Be an MCP server on stdio for each folder PATH (by default, this one).

    Its tool `run_plan` needs no model. `ask` needs one.
    """
    import asyncio

    from dagrep.cli.engine import open_engine
    from dagrep.mcp.server import build_server

    chosen = options.Options.among(locals())
    if chosen.is_piped:
        raise UsageError("An MCP server takes no piped data, since its client writes to stdin.")
    # No host would wait for the embedded model's download.
    server = build_server(open_engine(chosen, fall_back=False))

    async def serve() -> None:
        # The SDK's wait for stdin cannot be cancelled, and a signal must not wait for that.
        await asyncio.shield(server.run_stdio_async())

    signals.run(serve())
    return Exit.ANSWERED
