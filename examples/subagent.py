"""dagrep as a subagent of a deep agent. Needs `pip install deepagents`.

Usage: python examples/subagent.py QUESTION FOLDER, with DAGREP_MODEL set to PROVIDER:NAME
"""

import os
import sys

from deepagents import CompiledSubAgent, create_deep_agent
from langchain.chat_models import init_chat_model

from dagrep import create_graph

question, folder = sys.argv[1:]
files = CompiledSubAgent(
    name="files",
    description="Answers a question about the project's files, citing path:line.",
    runnable=create_graph(folder),
)
agent = create_deep_agent(init_chat_model(os.environ["DAGREP_MODEL"]), subagents=[files])
print(agent.invoke({"messages": [("user", question)]})["messages"][-1].text)
