"""Real MCP servers and the official client. They need an environment of their own: `mcp` and mitmproxy 11 clash on h11.

Prints a JSON object of URLs, by transport and build. Then for each line `TRANSPORT URL` on its input it runs the client
against that URL, and prints the secrets that the client saw.

With the arguments `serve BUILD` it is a server on stdio instead, and with `drive TRANSPORT COMMAND...` a client of one.
"""

import asyncio
import json
import os
import secrets
import socket
import sys
import uuid
from typing import Annotated

import mcp_types as types
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http import EventMessage, EventStore
from pydantic import BaseModel, Field

APPS = {
    "sse": lambda server: server.sse_app(),
    "streamable": lambda server: server.streamable_http_app(),
    "json": lambda server: server.streamable_http_app(json_response=True),
    "resumable": lambda server: server.streamable_http_app(event_store=Events(), retry_interval=50),
    "sessionless": lambda server: server.streamable_http_app(),
}
BUILDS = ("old", "same", "changed")


class Events(EventStore):
    def __init__(self):
        self.log = {}

    async def store_event(self, stream_id, message):
        # As the TypeScript SDK makes them: neither a UUID nor a secret.
        event_id = f"{stream_id}_{len(self.log)}_{secrets.token_hex(4)}"
        self.log[event_id] = (stream_id, message)
        return event_id

    async def replay_events_after(self, last_event_id, send_callback):
        ids, stream_id = list(self.log), self.log[last_event_id][0]
        for event_id in ids[ids.index(last_event_id) + 1 :]:
            if self.log[event_id][0] == stream_id and self.log[event_id][1]:
                await send_callback(EventMessage(self.log[event_id][1], event_id))
        return stream_id


class Consent(BaseModel):
    agreed: bool


def ask_user():
    return Elicit("Publish it?", Consent)


def ask_model():
    return Sample([types.SamplingMessage(role="user", content=types.TextContent(text="A title?"))], max_tokens=9)


def notebook(build):
    server, notes = MCPServer("notebook", version=build, log_level="ERROR"), {}

    @server.tool()
    def create(text: str) -> str:
        note = {"note_id": str(uuid.uuid4()), "edit_token": secrets.token_urlsafe(32)}
        notes[note["note_id"], note["edit_token"]] = text
        return json.dumps(note)

    @server.tool()
    def count_words(note_id: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Note"})], edit_token: str) -> int:
        if (note_id, edit_token) not in notes:
            raise ToolError("no such note")
        return len(notes[note_id, edit_token].split()) + (build == "changed")

    @server.tool()
    def publish(
        consent: Annotated[Consent, Resolve(ask_user)], title: Annotated[types.CreateMessageResult, Resolve(ask_model)]
    ) -> str:
        return f"{title.content.text}: {consent.agreed}"

    @server.tool()
    async def reindex(context: Context) -> str:
        await context.report_progress(1, 2)
        await context.notify_tools_changed()
        await context.close_sse_stream()  # if it can be resumed, the result comes on a GET with Last-Event-ID
        return "done"

    return server


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", model="none", content=types.TextContent(text="Notes"))


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"agreed": True})


async def ignore(*_):
    pass


async def drive(transport, url):
    server, mode = sse_client(url) if transport == "sse" else url, "auto" if transport == "sessionless" else "legacy"
    async with Client(server, mode=mode, sampling_callback=sample, elicitation_callback=elicit) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments, read_timeout_seconds=30, progress_callback=ignore)
            assert not result.is_error, result
            return result.content[0].text

        await client.list_tools()
        note = json.loads(await call("create", text="one two"))
        assert await call("count_words", **note) == "2"
        assert (await client.call_tool("count_words", note | {"edit_token": "wrong"})).is_error
        if transport != "json":  # a JSON answer leaves the server no way to ask
            assert await call("publish") == "Notes: True"
        if transport == "sessionless":
            async with client.listen(tools_list_changed=True) as changes:
                await call("reindex")
                await anext(changes)
        else:
            assert await call("reindex") == "done"
    return [note["edit_token"]]


async def main():
    urls, tasks = {transport: {} for transport in APPS}, []
    for transport, app in APPS.items():
        for build in BUILDS:
            sock = socket.create_server(("127.0.0.1", 0))
            server = uvicorn.Server(uvicorn.Config(app(notebook(build)), log_level="error"))
            tasks.append(asyncio.create_task(server.serve([sock])))
            urls[transport][build] = (
                f"http://127.0.0.1:{sock.getsockname()[1]}/{'sse' if transport == 'sse' else 'mcp'}"
            )
    print(json.dumps(urls), flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(await asyncio.wait_for(drive(*line.split()), 60)), flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", build]:
            notebook(build).run()
        case ["drive", transport, command, *arguments]:
            server = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
            print(json.dumps(asyncio.run(drive(transport, server))))
        case _:
            asyncio.run(main())
