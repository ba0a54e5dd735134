"""The LangGraph state, nodes and wiring around `dagrep.agent`."""
