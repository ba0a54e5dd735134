import pytest

from dagrep import FilesystemAgent, RunRecord


@pytest.fixture
def ask(project, mock):
    """Script the model's replies, ask, and get the record. Its events are in `ask.events`."""

    def ask(*replies, question="Which port?", history=None, **settings):
        mock.says(*replies)
        agent = FilesystemAgent(project, **settings)
        ask.events = list(agent.chat_stream(question, history))
        return RunRecord.model_validate(ask.events[-1])

    return ask
