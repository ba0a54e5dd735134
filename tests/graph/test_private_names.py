"""What dagrep takes from libraries beyond their public interface."""

import inspect

import httpx
import pytest
from langchain_openai.chat_models.base import BaseChatOpenAI

from dagrep.agent.model.failures import explain

HOOKS = {
    "_convert_chunk_to_generation_chunk": ["chunk", "default_chunk_class", "base_generation_info"],
    "_get_request_payload": ["input_", "stop", "kwargs"],
}


@pytest.mark.parametrize("hook", HOOKS)
def test_langchain_openai_still_has_the_hooks_that_we_override(hook):
    advice = f"langchain-openai changed {hook}: adapt agent/model/openai_chat.py"
    assert hasattr(BaseChatOpenAI, hook), advice
    parameters = list(inspect.signature(getattr(BaseChatOpenAI, hook)).parameters)
    assert parameters == ["self", *HOOKS[hook]], advice
    assert f"self.{hook}(" in inspect.getsource(BaseChatOpenAI._astream), advice


def test_a_network_error_names_its_server_if_it_has_a_request():
    request = httpx.Request("POST", "http://127.0.0.1:8080/v1")
    named = explain(httpx.ReadError("reset", request=request))
    assert "model server at 127.0.0.1:8080 failed" in str(named)
    assert "model server failed" in str(explain(httpx.ReadError("reset")))
