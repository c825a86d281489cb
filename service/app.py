"""Puts the API together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from index_store.store import Store
from insignia.errors import InsigniaError, Unavailable
from service import VERSION, console, openapi, problems
from service.backend import Services
from service.dispatch import Dispatcher
from service.dispatch.tasks import InstallDemo
from service.load import Load
from service.metrics import Metrics
from service.middleware.admission import Admission
from service.middleware.guard import Guard
from service.middleware.prefix import Prefix
from service.middleware.spool import Spool
from service.middleware.tracing import Tracing
from service.recorder import Recorder
from service.routes import (
    actions,
    collections,
    health,
    history,
    jobs,
    keys,
    labels,
    learning,
    pictures,
    recognition,
    references,
    scans,
    spelling,
)
from service.settings import ServeSettings

log = structlog.get_logger(__name__)


def create_app(settings: ServeSettings, store: Store, threads: int) -> ASGIApp:
    if not settings.api_key and store.keys.page(None, 1).items:
        raise InsigniaError(
            "This store has keys, and without --api-key everyone would be its admin. Start it with "
            "--api-key, or INSIGNIA_API_KEY. If that key is lost, choose any new one: it is not stored, and "
            "the other keys go on working. To run it open again, first remove each of them with "
            "`insignia keys --delete ID`."
        )
    load = Load()
    metrics = Metrics(load)
    # Admission bounds the memory, and recognition must go on when the disk is full.
    MultiPartParser.spool_max_size = settings.max_bytes

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Services]]:
        dispatcher = _dispatcher(settings, store, threads)
        recorder = Recorder(store, settings.max_history_bytes)
        services = Services(settings, store, dispatcher, metrics, recorder, settings.demo)
        demo = asyncio.create_task(_install_demo(services))
        yield {"services": services}
        demo.cancel()
        await dispatcher.close()
        await asyncio.to_thread(recorder.close)

    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.allowed_origin or (),
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["*"],
    )
    app = FastAPIOffline(
        title="Insignia",
        version=VERSION,
        description=openapi.DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: problems.handle, RequestValidationError: problems.handle},
        middleware=[
            *([cors] if settings.allowed_origin else []),
            Middleware(Tracing, metrics),
            Middleware(Guard, settings),
            Middleware(Admission, settings, load),
            Middleware(Spool, settings),
        ],
    )
    resources = recognition, references, collections, labels, actions, jobs, scans, learning, history
    for module in (*resources, keys, pictures):
        app.include_router(module.router, dependencies=[Depends(spelling.check)])
    for module in (health, console):
        app.include_router(module.router)
    openapi.complete(app, settings)
    return Prefix(app, settings.root_path) if settings.root_path else app


def _dispatcher(settings: ServeSettings, store: Store, threads: int) -> Dispatcher:
    if settings.redis_url:
        from service.dispatch.queued import QueueDispatcher
        from service.dispatch.redis_keys import Keys

        return QueueDispatcher(settings.redis_url, Keys(store.identity))
    from service.dispatch.threads import ThreadDispatcher

    return ThreadDispatcher(store, settings, threads)


async def _install_demo(services: Services) -> None:
    """Teach the demo as soon as a worker can, then say how to try it."""
    settings = services.settings
    while services.demo_pending:
        try:
            await services.dispatcher.run(InstallDemo(), b"", 120)
        except Unavailable:
            await asyncio.sleep(1)
            continue
        except Exception:
            log.exception("could not teach the demo")
        else:
            sample = next(iter(await asyncio.to_thread(pictures.demo_samples, settings)))
            curl = 'curl -s -H "Authorization: Bearer $INSIGNIA_API_KEY"' if settings.api_key else "curl -s"
            print(
                f"\nInsignia is ready. Open {settings.url} or recognise a demo photo:\n\n"
                f"  {curl} {settings.url}/v1/demo/{sample} | "
                f"{curl} --data-binary @- '{settings.url}/v1/collections/demo/recognize?saliency=false'\n",
                flush=True,
            )
        services.demo_pending = False
