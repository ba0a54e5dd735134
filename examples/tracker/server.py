"""A small MCP server, for dagrep to use. From the repository's top folder:

dagrep --mcp examples/tracker/mcp.json "Close the issue about TLS"
"""

from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("tracker")


class Issue(BaseModel):
    id: int
    title: str


ISSUES = [Issue(id=7, title="Add TLS"), Issue(id=9, title="Log errors")]


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def issues(word: str = "") -> list[Issue]:
    """The open issues whose titles have this word"""
    return [issue for issue in ISSUES if word.lower() in issue.title.lower()]


@server.tool()  # it does not say that it only reads, so dagrep asks before each call
def close_issue(id: int) -> str:
    """Close an issue"""
    ISSUES[:] = [issue for issue in ISSUES if issue.id != id]
    return f"closed {id}"


server.run()
