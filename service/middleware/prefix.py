"""Behind a proxy that serves the API under a path, such as /vision."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Prefix:
    """Routes and guards see paths without the prefix, whether or not the proxy strips it. Links get it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self.app = app
        self.prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        if scope["path"].startswith(self.prefix + "/"):
            scope["path"] = scope["path"].removeprefix(self.prefix)
        if scope["path"] in ("/docs", "/openapi.json"):  # they write links from it
            scope["root_path"] = self.prefix

        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith("/"):
                    headers["location"] = self.prefix + headers["location"]
            await send(message)

        await self.app(scope, receive, send_with_prefix)
