"""Google's Gemini API."""

import logging

from langchain_google_genai import ChatGoogleGenerativeAI

from dagrep.agent.errors import SetupError
from dagrep.agent.model.model import Model, describe, effort_option, variable
from dagrep.agent.settings import Settings

DEFAULT_MODEL = "gemini-flash-latest"

# The client warns of it for each tool in each request. dagrep checks the arguments itself.
logging.getLogger("langchain_google_genai._function_utils").addFilter(
    lambda record: "is not supported in schema" not in record.getMessage()
)


def gemini_model(name: str | None, settings: Settings) -> Model:
    vertex = (variable("GOOGLE_GENAI_USE_VERTEXAI") or "").lower() in ("true", "1", "yes")
    if not vertex and not variable("GEMINI_API_KEY", "GOOGLE_API_KEY", "LANGSMITH_GATEWAY"):
        raise SetupError("Gemini needs a key. Run: export GEMINI_API_KEY=...")
    chat = ChatGoogleGenerativeAI(
        model=name or variable("GEMINI_MODEL") or DEFAULT_MODEL,
        temperature=settings.temperature,
        max_retries=1,  # it counts the first attempt too
    )
    options = effort_option(chat, settings, ("low", "medium", "high"))
    return describe(chat, settings, options, cuts_prompts=False, tells_ending=True)
