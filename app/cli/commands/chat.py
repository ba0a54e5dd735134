"""`dagrep chat`: one question after another, in one conversation."""

from dagrep.cli import options, stopping
from dagrep.cli.commands import Command, new_app
from dagrep.cli.exits import Exit

app = new_app()


@app.command(cls=Command)
def chat(
    paths: options.Paths = None,
    model: options.Model = None,
    continuing: options.Continue = False,
    quiet: options.Quiet = False,
    mode: options.Mode = None,
    review_plan: options.ReviewPlan = False,
    max_rounds: options.MaxRounds = None,
    deny: options.Deny = None,
    allow: options.Allow = None,
    include_ignored: options.IncludeIgnored = False,
    no_cache: options.NoCache = False,
    tools: options.Tools = None,
    write_tools: options.WriteTools = None,
) -> Exit:
    """Have a conversation about each folder PATH (by default, this one).

    Ctrl-C stops an answer, and Ctrl-D leaves.
    """
    from dagrep.cli.opening import open_engine

    chosen = options.Options.among(locals())
    engine = open_engine(chosen)

    from dagrep.cli.dialogue import converse  # slow, so a bad folder is reported first

    return stopping.run(converse(engine, chosen, continuing, quiet))
