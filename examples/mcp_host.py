"""What a coding agent does with `dagrep mcp`: it sends a plan, and gets rows. No model is needed.

Usage: python examples/mcp_host.py 'n1 = grep(pattern="TODO")' FOLDER
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

plan, folder = sys.argv[1:]
settings = {name: value for name, value in os.environ.items() if name.startswith("DAGREP_")}
dagrep = StdioServerParameters(
    command=sys.executable, args=["-m", "dagrep", "mcp", folder], env=settings
)


async def show(progress: float, total: float | None, message: str | None) -> None:
    print(message)


async def main() -> None:
    async with Client(dagrep) as client:
        result = await client.call_tool("run_plan", {"plan": plan}, progress_callback=show)
    if result.is_error:
        sys.exit(result.content[0].text)
    for node in result.structured_content["nodes"]:
        print(*node.get("rows", ()), sep="\n")


asyncio.run(main())
