"""OpenTelemetry spans. They cost nothing until an exporter is set up, or a route passes them on."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ravensport import __version__
from ravensport.runtime.settings import SetupError

_tracer = trace.get_tracer("ravensport", __version__)
# Only the trace itself: baggage is the caller's own data, and no header of the caller's goes upstream.
_propagator = TraceContextTextMapPropagator()


def configure() -> bool:
    """Export over OTLP if the standard variables name a collector. Return whether spans are recorded."""
    is_set_up = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    has_collector = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get(
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
    )
    if is_set_up or not has_collector or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return is_set_up
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise SetupError(
            "OTEL_EXPORTER_OTLP_ENDPOINT is set. Install RavensPort with the extra 'otel', or unset it."
        ) from None
    service = {
        "service.name": os.environ.get("OTEL_SERVICE_NAME", "ravensport"),
        "service.version": __version__,
    }
    provider = TracerProvider(resource=Resource.create(service))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return True


@contextmanager
def joining(headers: Mapping[str, str]) -> Iterator[None]:
    """Continue the trace that a request's headers name."""
    token = context.attach(_propagator.extract(headers))
    try:
        yield
    finally:
        context.detach(token)


@contextmanager
def upstream_span(
    method: str, path_template: str, host: str
) -> Iterator[tuple[trace.Span, tuple[tuple[str, str], ...]]]:
    """The span, and the header that would pass it on."""
    attributes = {"http.request.method": method, "url.template": path_template, "server.address": host}
    with _tracer.start_as_current_span(
        f"{method} {path_template}",
        kind=trace.SpanKind.CLIENT,
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        headers: dict[str, str] = {}
        _propagator.inject(headers)
        yield span, tuple((name, value) for name, value in headers.items() if name == "traceparent")


def finish(span: trace.Span, status: int | None, outcome: str) -> None:
    if status:
        span.set_attribute("http.response.status_code", status)
    if outcome != "ok":
        span.set_attribute("error.type", str(status or outcome))
        span.set_status(trace.StatusCode.ERROR)
