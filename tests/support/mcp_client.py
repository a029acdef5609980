"""The official SDK's client, on a real `switchboard mcp` process."""

import json
import sys
from contextlib import asynccontextmanager


class McpPeer:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        receipt = json.loads(result.content[0].text)
        assert result.is_error != receipt["ok"]
        return receipt

    async def mail(self):
        """Wait for mail, and return its bodies."""
        mailbox = await self.call("mailbox_check", waitSeconds=30)
        return [message["text"].split("\n")[1] for message in mailbox["messages"]]


@asynccontextmanager
async def connect(environment, cwd, *arguments, **options):
    from mcp import Client, StdioServerParameters

    command = ["-m", "dsh_switchboard", "mcp", *arguments]
    server = StdioServerParameters(command=sys.executable, args=command, env=environment, cwd=cwd)
    async with Client(server, **options) as client:
        yield McpPeer(client)
