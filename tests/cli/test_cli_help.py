"""docs/cli.md shows the real help."""

from pathlib import Path

import pytest

from dagrep.cli.commands import COMMANDS, DEFAULT

MANUAL = Path(__file__).parents[2] / "docs/cli.md"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_the_help_of_each_command(dagrep, command):
    arguments = ["--help"] if command == DEFAULT else [command, "--help"]
    ran = dagrep(*arguments)
    assert ran.code == 0
    assert f"$ dagrep {' '.join(arguments)}\n{ran.out}```" in MANUAL.read_text(encoding="utf-8")


def test_no_arguments_show_the_help(dagrep):
    assert dagrep() == dagrep("-h")


def test_the_word_help_is_a_question_only_after_ask(dagrep, mock):
    mock.says("ANSWER: With what?")
    assert dagrep("help") == dagrep("-h")
    assert dagrep("ask", "help").out == "With what?\n"
