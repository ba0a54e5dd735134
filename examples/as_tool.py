"""dagrep as one tool of a LangChain agent.

Usage: python examples/as_tool.py QUESTION FOLDER, with DAGREP_MODEL set to PROVIDER:NAME
"""

import os
import sys

from langchain.agents import create_agent
from langchain_core.tools import tool

from dagrep import create_graph

question, folder = sys.argv[1:]
files = create_graph(folder)


@tool
def ask_files(question: str) -> str:
    """Answer a question about the project's files. The answer cites path:line."""
    return files.invoke({"messages": [("user", question)]})["messages"][-1].text


agent = create_agent(os.environ["DAGREP_MODEL"], [ask_files])
print(agent.invoke({"messages": [("user", question)]})["messages"][-1].text)
