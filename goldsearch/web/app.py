"""Put the routes, the page and the guard together."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

import goldsearch
from goldsearch.collection import Collection
from goldsearch.errors import GoldsearchError
from goldsearch.web import concept_routes, duplicate_routes, picture_routes, search_routes, status_routes
from goldsearch.web.apart import Apart
from goldsearch.web.guard import Access, Guard
from goldsearch.web.replies import Problem, explain
from goldsearch.web.services import Services
from goldsearch.web.uploads import Uploads

# Windows' registry may call scripts plain text, which browsers refuse to run.
mimetypes.add_type("text/javascript", ".js")


def create_app(collection: Collection, access: Access) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.services = Services(collection, Uploads(), Apart())
        yield
        app.state.services.close()

    app = FastAPI(
        title="goldsearch",
        version=goldsearch.__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own pages load their scripts from the internet
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        generate_unique_id_function=lambda route: route.name,
    )
    for kind in (GoldsearchError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, explain)
    for routes in (picture_routes, search_routes, concept_routes, duplicate_routes, status_routes):
        app.include_router(routes.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Guard(app, access)
