"""Answers as the MCP server through which Claude Code calls our tools. It has no process."""

from dsh_switchboard.services.agents.clients.claude_settings import SERVER
from dsh_switchboard.services.agents.clients.process import Json
from dsh_switchboard.services.agents.clients.turn import Turn


async def answer(turn: Turn, message: Json) -> Json:
    """Return the `result` or the `error` with which one of Claude Code's messages is answered."""
    match message:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER, "version": "1"}}
            return {"result": {"protocolVersion": version, **about}}
        case {"method": "tools/list"}:
            tools = [
                {"name": each.name, "description": each.description, "inputSchema": each.schema}
                for each in turn.tools
            ]
            return {"result": {"tools": tools}}
        case {"method": "tools/call", "params": {"name": name} as params}:
            receipt = await turn.call_tool(name, params.get("arguments") or {})
            return {"result": {"content": [{"type": "text", "text": receipt}]}}
        case {"id": _}:
            return {"error": {"code": -32601, "message": "Method not found"}}
    return {"result": {}}
