"""OpenTelemetry traces, sent by OTLP over HTTP. The SDK reads its own OTEL_* variables."""

import os
from importlib.metadata import version
from typing import Any

import structlog
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_VERSION, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from temporalio.contrib.opentelemetry import TracingInterceptor
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput

from rushes.telemetry import spans


def start_tracing(role: str) -> TracingInterceptor:
    named = {} if os.environ.get("OTEL_SERVICE_NAME") else {"service.name": f"rushes-{role}"}
    provider = TracerProvider(resource=Resource.create({SERVICE_VERSION: version("rushes"), **named}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)  # FastAPI traces its requests once there is one
    spans.tracer = provider.get_tracer("rushes")
    # Schedules and operators' signals start runs from no trace.
    interceptor = _Tracing(spans.tracer, always_create_workflow_spans=True)
    # Without baggage, which would put what a caller likes into histories.
    interceptor.text_map_propagator = TraceContextTextMapPropagator()
    return interceptor


class _Tracing(TracingInterceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return super().intercept_activity(_Logged(next))


class _Logged(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        trace_id = trace.format_trace_id(trace.get_current_span().get_span_context().trace_id)
        structlog.contextvars.bind_contextvars(trace_id=trace_id)
        return await super().execute_activity(input)
