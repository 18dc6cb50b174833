"""Lists the tools and calls each one with the Python SDK, over stdio and streamable HTTP."""

import asyncio
import json
import os

from mcp.client.stdio import stdio_client
from mcp.types import TextContent

from mcp import Client, StdioServerParameters


async def call_every_tool(name: str, client: Client) -> None:
    calls = json.loads(os.environ["CALLS"])
    async with client:
        tools = (await client.list_tools()).tools
        assert sorted(tool.name for tool in tools) == sorted(calls)
        for tool in tools:
            block = (await client.call_tool(tool.name, calls[tool.name])).content[0]
            assert isinstance(block, TextContent)
            reply = json.loads(block.text)
            assert reply.get("rows", reply.get("columns")), block.text
    print(f"Python, {name}: {len(tools)} tools answered")


async def main() -> None:
    server = StdioServerParameters(command=os.environ["DATAGATE_BIN"], env=dict(os.environ))
    await call_every_tool("stdio", Client(stdio_client(server)))
    await call_every_tool("streamable HTTP", Client(os.environ["ORIGIN"] + "/mcp"))


asyncio.run(main())
