"""The web console: static files that talk to the public API from the browser.

It is plain ES modules with no build step. It builds nodes and never markup, under a policy that requires
Trusted Types.
"""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles

# The host's own table of types may call a .js file text/plain, which browsers refuse to run as a module.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob: data:; media-src blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Revalidating keeps a browser from mixing the modules of two releases.
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)
_files = StaticFiles(directory=Path(__file__).parent / "static")


@router.head("/")
@router.get("/")
async def page(request: Request) -> Response:
    return await asset("index.html", request)


@router.get("/console/{path:path}")
async def asset(path: str, request: Request) -> Response:
    media_type = MEDIA_TYPES.get(Path(path).suffix)
    if media_type is None or not path.isprintable():
        raise HTTPException(404, "The console has no such file.")
    response = await _files.get_response(path, request.scope)
    response.headers.update({**HEADERS, "Content-Type": f"{media_type}; charset=utf-8"})
    return response
