"""What dagrep takes from libraries beyond their public interface."""

import inspect

import httpx
from langchain_openai.chat_models.base import BaseChatOpenAI

from dagrep.agent.model.failures import explain

HOOK = "_convert_chunk_to_generation_chunk"


def test_langchain_openai_still_has_the_hook_that_we_override():
    advice = f"langchain-openai changed {HOOK}: adapt _Tolerant in agent/model/openai.py"
    assert hasattr(BaseChatOpenAI, HOOK), advice
    parameters = list(inspect.signature(getattr(BaseChatOpenAI, HOOK)).parameters)
    assert parameters == ["self", "chunk", "default_chunk_class", "base_generation_info"], advice
    assert f"self.{HOOK}(" in inspect.getsource(BaseChatOpenAI._astream), advice


def test_a_network_error_names_its_server_if_it_has_a_request():
    request = httpx.Request("POST", "http://127.0.0.1:8080/v1")
    named = explain(httpx.ReadError("reset", request=request))
    assert "model server at 127.0.0.1:8080 failed" in str(named)
    assert "model server failed" in str(explain(httpx.ReadError("reset")))
