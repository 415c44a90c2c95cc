"""Spans for code that also runs without tracing, and so must not import OpenTelemetry."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

lazy from opentelemetry import propagate
lazy from opentelemetry.trace import SpanKind, Tracer

tracer: Tracer | None = None


@contextmanager
def span(name: str, served: Mapping[str, str] | None = None) -> Iterator[dict[str, str | int]]:
    """Gives its attributes to fill in. With `served`, the headers of a request, it joins the caller's trace."""
    attributes: dict[str, str | int] = {}
    if not tracer:
        yield attributes
        return
    parent, kind = (None, SpanKind.INTERNAL) if served is None else (propagate.extract(served), SpanKind.SERVER)
    with tracer.start_as_current_span(name, parent, kind) as current:
        try:
            yield attributes
        finally:
            current.set_attributes(attributes)
