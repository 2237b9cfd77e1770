"""An MCP server behind OAuth, and the official client, from the environment of `mcp_peers.py`.

Prints the URLs of two equal builds and a changed one. Then it logs in at the URL on its input, calls a tool, and prints
the token that it got.
"""

import asyncio
import json
import re
import secrets
import socket
import sys
import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import uvicorn
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.server.auth.provider import AccessToken, AuthorizationCode, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata, OAuthToken
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import HTMLResponse, RedirectResponse


class Logins:
    """The authorization server. Its tokens are good only for the resource that the client asked for."""

    def __init__(self, origin):
        self.origin, self.clients, self.asked, self.codes, self.tokens = origin, {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        self.asked[params.state] = client, params
        return f"{self.origin}/consent?state={params.state}"

    async def consent(self, request):
        state = request.query_params["state"]
        if request.method == "GET":
            return HTMLResponse(f'<form method="post" action="{self.origin}/consent?state={state}"></form>')
        (client, params), code = self.asked.pop(state), secrets.token_urlsafe(32)
        granted = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **granted
        )
        back = construct_redirect_uri(str(params.redirect_uri), code=code, state=state, iss=self.origin)
        return RedirectResponse(back, 302)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        token = secrets.token_urlsafe(32)
        self.tokens[token] = AccessToken(token=token, client_id=client.client_id, scopes=[], resource=code.resource)
        return OAuthToken(access_token=token)

    async def load_access_token(self, token):
        return self.tokens.get(token)


def app(origin, total):
    logins = Logins(origin)
    auth = AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(enabled=True),
    )
    server = MCPServer("till", auth=auth, auth_server_provider=logins, log_level="ERROR")
    server.custom_route("/consent", ["GET", "POST"])(logins.consent)
    server.tool("total")(lambda: total)
    return GZipMiddleware(server.streamable_http_app(), minimum_size=0)


class User:
    """Keeps the client's credentials, and clicks through the consent page."""

    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client

    async def visit(self, url):
        async with httpx2.AsyncClient(trust_env=False) as browser:
            page = await browser.get(url, follow_redirects=True)
            back = await browser.post(re.search('action="(.*?)"', page.text)[1])
        self.result = AuthorizationCodeResult(**dict(parse_qsl(urlsplit(back.headers["location"]).query)))

    async def come_back(self):
        return self.result


async def drive(url):
    user, metadata = User(), OAuthClientMetadata(redirect_uris=["http://client.test/back"])
    auth = OAuthClientProvider(url, metadata, user, user.visit, user.come_back)
    async with httpx2.AsyncClient(auth=auth, trust_env=False) as http:
        async with Client(streamable_http_client(url, http_client=http)) as client:
            assert (await client.call_tool("total", {})).content[0].text == "7"
    return user.tokens.access_token


async def main():
    urls, tasks = {}, []
    for build, total in {"old": 7, "same": 7, "changed": 8}.items():
        sock = socket.create_server(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{sock.getsockname()[1]}"
        tasks.append(
            asyncio.create_task(uvicorn.Server(uvicorn.Config(app(origin, total), log_level="error")).serve([sock]))
        )
        urls[build] = f"{origin}/mcp"
    print(json.dumps(urls), flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(await asyncio.wait_for(drive(line.strip()), 60), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
