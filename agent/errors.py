"""Errors, sorted by who must act. Every message is one line: the cause and the next step."""


class DagrepError(Exception):
    """The base of every error that dagrep raises on purpose."""


class SetupError(DagrepError):
    """The user must change a setting, a path or what is installed."""


class PlanError(DagrepError):
    """Whoever wrote the plan must change it: nothing in it can run."""
