"""Liveness, readiness and metrics."""

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from insignia.errors import Unavailable
from insignia.models import Health
from service import VERSION
from service.backend import Backend
from service.dispatch import Capacity

router = APIRouter(tags=["health"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def alive() -> Health:
    """The process is alive."""
    return Health(status="alive", version=VERSION)


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
async def ready(call: Backend) -> Health:
    """It can answer at full speed. Otherwise this is a 503 that says why not."""
    await call.services.dispatcher.capacity()
    await run_in_threadpool(call.store.ping)
    if call.services.demo_pending:
        raise Unavailable("The demo collection is being taught. Retry shortly.")
    return Health(status="ready", version=VERSION)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(call: Backend) -> Response:
    """For Prometheus."""
    try:
        capacity = await call.services.dispatcher.capacity()
    except Unavailable:
        capacity = Capacity(workers=0, waiting=0, backlog={})
    store, metrics = call.store, call.services.metrics
    try:
        jobs, collections = await run_in_threadpool(lambda: (store.jobs.counts(), store.collections.page()))
    except Unavailable:  # when the rest is needed most
        jobs, collections = {}, []
    text = await run_in_threadpool(metrics.exposition, capacity, jobs, collections)
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")
