"""A model behind HTTP. It gives the columns of `hiergen predict`, as JSON."""

import threading
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from hiergen.data.memory import as_dataset
from hiergen.errors import InputError, in_python
from hiergen.models.model import Model
from hiergen.report.predictions import Predictor

MOST_RECORDS = 10_000

Rows = list[dict[str, Any]] | list[str] | list[list[float]]
Records = Annotated[Rows, Field(min_length=1, max_length=MOST_RECORDS)]


class Question(BaseModel):
    records: Records


class Answer(BaseModel):
    predictions: list[dict[str, str | bool | float]]


def create_app(model: Model, most_bytes: int, threads: int) -> FastAPI:
    """`threads` requests are worked on at once, and the rest wait, so that memory stays flat."""
    app = FastAPI(title="hiergen", docs_url=None, redoc_url=None)  # those pages would load scripts from elsewhere
    app.add_middleware(_SizeLimit, most_bytes=most_bytes)
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": str(error)}, 422))
    app.add_exception_handler(UnicodeError, lambda *_: JSONResponse({"detail": "a text is not valid UTF-8"}, 422))
    app.add_exception_handler(RequestValidationError, _explain)  # type: ignore[arg-type]
    turns, predictor = threading.Semaphore(threads), lru_cache(16)(lambda **options: Predictor(model, **options))

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "classes": len(model.classes_)}

    @app.post("/predict")
    def predict(
        body: Annotated[Question | Records, Body(description="Records, texts or vectors, like the training rows.")],
        top: Annotated[int | None, Query(ge=1, le=100, description="Add the likeliest labels.")] = None,
        precision: Annotated[float | None, Query(gt=0, lt=1, description="Mark the rows to review.")] = None,
        explain: Annotated[bool, Query(description="Add the path.")] = False,
    ) -> Answer:
        with turns, in_python():
            rows = as_dataset(body.records if isinstance(body, Question) else body, model.reading, model.roles)
            columns = predictor(top=top, precision=precision, explain=explain)(rows)
        return Answer(predictions=[dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])

    return app


def _explain(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer repeats the input, once for each form that the body may take."""
    first = error.errors()[0]
    wanted = f'the body must be JSON: {{"records": [...]}}, with 1 to {MOST_RECORDS:,} objects, texts or vectors'
    return JSONResponse(
        {"detail": f"{first['loc'][-1]}: {first['msg']}" if first["loc"][0] == "query" else wanted}, 422
    )


class _SizeLimit:
    """Counts the body as it arrives, since a client need not say its length, or say it truly."""

    def __init__(self, app: Callable[..., Awaitable[None]], most_bytes: int) -> None:
        self._app, self._most_bytes = app, most_bytes

    async def __call__(self, scope: Any, receive: Callable[[], Awaitable[Any]], send: Any) -> None:
        size = 0

        async def counted() -> Any:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > self._most_bytes:
                raise HTTPException(413, f"the body is larger than {self._most_bytes:,} bytes; send fewer records")
            return message

        await self._app(scope, counted, send)
