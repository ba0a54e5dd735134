"""Asks the person at the terminal to approve, edit or reject a plan or a write."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from dagrep.agent.errors import PlanError
from dagrep.agent.loop.approval import PLAN_ACTION
from dagrep.agent.plan.parser import parse_plan
from dagrep.cli import signals
from dagrep.cli.streams import complain, err
from dagrep.text import one_line

Payload = dict[str, Any]


def decide(request: Payload) -> list[Payload]:
    """One decision for each action of a human-in-the-loop request."""
    actions, decisions = request["action_requests"], []
    why = "there is no terminal to ask on"
    if sys.stdin and sys.stdin.isatty():
        if "error" in request:
            complain(request["error"])
        try:
            with signals.blocking():
                for action, config in zip(actions, request["review_configs"], strict=True):
                    decisions.append(_ask_about(action, "edit" in config["allowed_decisions"]))
        except EOFError:
            why = "the input ended before an answer"
    if rest := actions[len(decisions) :]:
        names = ", ".join(dict.fromkeys(map(_name, rest)))
        complain(f"Rejected {names}: {why}. Run dagrep in a terminal to approve it.")
    return decisions + [{"type": "reject", "message": why} for _ in rest]


def _ask_about(action: Payload, editable: bool) -> Payload:
    args = action["args"]
    _drop_typed_ahead()
    _show(action, args)
    while True:
        choices = f"[a]pprove, {'[e]dit, ' * editable}[r]eject"
        choice = _read(f"Run {_name(action)}? {choices}: ").strip().lower()
        if choice in ("a", "approve", "y", "yes"):
            if args == action["args"]:
                return {"type": "approve"}
            return {"type": "edit", "edited_action": {"name": action["name"], "args": args}}
        if choice in ("r", "reject", "n", "no"):
            return {"type": "reject", "message": _read("Why? (optional) ").strip()}
        if editable and choice in ("e", "edit"):
            try:
                args = _edit_plan(args) if action["name"] == PLAN_ACTION else _edit_call(args)
            except (ValueError, PlanError, OSError, subprocess.CalledProcessError) as error:
                complain(f"That edit was not taken: {error}")
            else:
                _show(action, args)


def _drop_typed_ahead() -> None:
    """A "y" that was typed or pasted before the question is no answer to it."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _name(action: Payload) -> str:
    return "the plan" if action["name"] == PLAN_ACTION else one_line(action["name"])


def _show(action: Payload, args: Payload) -> None:
    """In full: what is cut short cannot be approved."""
    if action["name"] == PLAN_ACTION:
        lines = args["plan"].rstrip().split("\n")
    else:
        lines = [f"{action['name']} ({action['description']})"]
        lines += [f"  {name} = {json.dumps(v, ensure_ascii=False)}" for name, v in args.items()]
    err.print("\n".join(["", *map(one_line, lines), "", ""]))


def _edit_plan(args: Payload) -> Payload:
    text = _in_editor(args["plan"], "plan.txt")
    if text is None:
        err.print("Type the new plan, then a line that is only a dot. Set EDITOR to use an editor.")
        text = "\n".join(iter(lambda: _read(""), "."))
    return {"plan": parse_plan(text).text()}


def _edit_call(args: Payload) -> Payload:
    text = _in_editor(json.dumps(args, indent=2, ensure_ascii=False), "arguments.json")
    edited = json.loads(_read("Arguments to change, as JSON: ") if text is None else text)
    if not isinstance(edited, dict):
        raise ValueError('write a JSON object, such as {"name": "value"}')
    return args | edited if text is None else edited


def _in_editor(text: str, name: str) -> str | None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor:
        return None
    with tempfile.TemporaryDirectory(prefix="dagrep-") as folder:
        file = Path(folder, name)
        file.write_text(text, encoding="utf-8")
        # Standard output may be a pipe that waits for the answer.
        subprocess.run([*shlex.split(editor), file], stdout=sys.__stderr__, check=True)
        return file.read_text(encoding="utf-8-sig")


def _read(prompt: str) -> str:
    err.write(prompt)
    line = ""
    try:
        line = sys.stdin.readline()
    finally:
        if not line:  # after Ctrl-C or Ctrl-D the cursor is still behind the prompt
            err.print()
    if not line:
        raise EOFError
    return line.rstrip("\r\n")
