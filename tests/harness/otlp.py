"""OTLP trace requests, protobuf or JSON, as checked Span objects."""

import base64
import json
import re
from dataclasses import dataclass

from . import wire
from .wire import Malformed

UNSET, OK, ERROR = 0, 1, 2
INTERNAL, SERVER = 1, 2

_SCHEMA = {
    "Request": {1: "resourceSpans ResourceSpans[]"},
    "ResourceSpans": {1: "resource Resource", 2: "scopeSpans ScopeSpans[]", 3: "schemaUrl string"},
    "Resource": {1: "attributes KeyValue[]", 2: "droppedAttributesCount uint"},
    "ScopeSpans": {1: "scope Scope", 2: "spans Span[]", 3: "schemaUrl string"},
    "Scope": {1: "name string", 2: "version string", 3: "attributes KeyValue[]",
              4: "droppedAttributesCount uint"},
    "Span": {1: "traceId id", 2: "spanId id", 3: "traceState string", 4: "parentSpanId id",
             5: "name string", 6: "kind uint", 7: "startTimeUnixNano fixed64",
             8: "endTimeUnixNano fixed64", 9: "attributes KeyValue[]",
             10: "droppedAttributesCount uint", 11: "events Event[]",
             12: "droppedEventsCount uint", 13: "links Link[]", 14: "droppedLinksCount uint",
             15: "status Status", 16: "flags fixed32"},
    "Event": {1: "timeUnixNano fixed64", 2: "name string", 3: "attributes KeyValue[]",
              4: "droppedAttributesCount uint"},
    "Link": {1: "traceId id", 2: "spanId id", 3: "traceState string", 4: "attributes KeyValue[]",
             5: "droppedAttributesCount uint", 6: "flags fixed32"},
    "Status": {2: "message string", 3: "code uint"},
    "KeyValue": {1: "key string", 2: "value AnyValue"},
    "AnyValue": {1: "stringValue string", 2: "boolValue bool", 3: "intValue int64",
                 4: "doubleValue double", 5: "arrayValue ArrayValue",
                 6: "kvlistValue KeyValueList", 7: "bytesValue bytes"},
    "ArrayValue": {1: "values AnyValue[]"},
    "KeyValueList": {1: "values KeyValue[]"},
}
_decode = wire.decoder(_SCHEMA)


@dataclass
class Link:
    trace_id: str
    span_id: str
    attrs: dict


@dataclass
class Event:
    name: str
    time: int
    attrs: dict


@dataclass
class Span:
    """Ids are hex, and a root's parent_id is None. Times are Unix nanoseconds."""

    name: str
    trace_id: str
    span_id: str
    parent_id: str | None
    trace_state: str
    kind: int
    start: int
    end: int
    status: int
    status_message: str
    attrs: dict
    resource: dict
    links: list
    events: list
    dropped_events: int
    scope: str
    schema_url: str

    @property
    def level(self):
        return self.attrs.get("pipetrace.level")

    @property
    def key(self):
        return self.trace_id, self.span_id

    @property
    def all_attrs(self):
        """What a backend shows for the span: its resource's attributes and its own."""
        return {**self.resource, **self.attrs}


class Spans(list):
    """A list of spans that can be searched by field: spans.one(level="job", name="lint")."""

    def where(self, **wanted):
        return Spans(span for span in self
                     if all(getattr(span, field) == value for field, value in wanted.items()))

    def one(self, **wanted):
        found = self.where(**wanted)
        assert len(found) == 1, f"{len(found)} spans match {wanted} among {self.names()}"
        return found[0]

    def names(self):
        return sorted(span.name for span in self)

    def repeats(self):
        """The spans whose ids an earlier span already had."""
        first = {}
        return Spans(span for at, span in enumerate(self) if first.setdefault(span.key, at) != at)


def _text(value):
    if not isinstance(value, str) or not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise Malformed(f"not a Unicode string: {value!r}")
    return value


def _id(value, size):
    if not re.fullmatch(f"[0-9a-f]{{{2 * size}}}", value or "") or not int(value, 16):
        raise Malformed(f"not an id of {size} bytes: {value!r}")
    return value


def _typed(value, kind):
    if type(value) is not kind:
        raise Malformed(f"not {kind.__name__}: {value!r}")
    return value


_VALUES = {
    "stringValue": _text,
    "boolValue": lambda flag: _typed(flag, bool),
    "intValue": int,
    "doubleValue": float,
    "arrayValue": lambda array: [_value(item) for item in array.get("values", [])],
    "kvlistValue": lambda pairs: _attributes(pairs, "values"),
    "bytesValue": base64.b64decode,
}


def _value(any_value):
    if len(any_value) != 1:
        raise Malformed(f"not exactly one value: {any_value!r}")
    (kind, value), = any_value.items()
    return _VALUES[kind](value)


def _attributes(message, field="attributes"):
    attrs = {}
    for pair in message.get(field, []):
        key = _text(pair.get("key", ""))
        if not key or key in attrs:
            raise Malformed(f"empty or repeated attribute key {key!r}")
        attrs[key] = _value(pair.get("value", {}))
    return attrs


def _link(link):
    return Link(_id(link.get("traceId"), 16), _id(link.get("spanId"), 8), _attributes(link))


def _event(event):
    return Event(_text(event["name"]), int(event["timeUnixNano"]), _attributes(event))


def _span(raw, **context):
    status = raw.get("status", {})
    span = Span(
        name=_text(raw.get("name", "")),
        trace_id=_id(raw.get("traceId"), 16),
        span_id=_id(raw.get("spanId"), 8),
        parent_id=_id(raw["parentSpanId"], 8) if raw.get("parentSpanId") else None,
        trace_state=_text(raw.get("traceState", "")),
        kind=_typed(raw.get("kind", 0), int),
        start=int(raw.get("startTimeUnixNano", 0)),
        end=int(raw.get("endTimeUnixNano", 0)),
        status=_typed(status.get("code", UNSET), int),
        status_message=_text(status.get("message", "")),
        attrs=_attributes(raw),
        links=[_link(link) for link in raw.get("links", [])],
        events=[_event(event) for event in raw.get("events", [])],
        dropped_events=_typed(raw.get("droppedEventsCount", 0), int),
        **context)
    if not span.name:
        raise Malformed(f"span {span.span_id} has no name")
    if not 0 < span.start <= span.end < 1 << 63:
        raise Malformed(f"span {span.name!r} runs from {span.start} to {span.end}")
    if not all(span.start <= event.time <= span.end for event in span.events):
        raise Malformed(f"span {span.name!r} has an event outside its time")
    if span.status_message and span.status != ERROR:
        raise Malformed(f"span {span.name!r} has a status message but no error")
    return span


def _spans(request):
    spans = Spans()
    for group in request.get("resourceSpans", []):
        resource = _attributes(group.get("resource", {}))
        for scoped in group.get("scopeSpans", []):
            scope = _text(scoped.get("scope", {}).get("name", ""))
            schema_url = scoped.get("schemaUrl") or group.get("schemaUrl", "")
            spans.extend(_span(raw, resource=resource, scope=scope, schema_url=schema_url)
                         for raw in scoped.get("spans", []))
    return spans


def from_protobuf(data):
    """The spans of a serialized ExportTraceServiceRequest."""
    return _spans(_decode("Request", bytes(data)))


def from_json(text):
    """The spans of one OTLP/JSON document."""
    return _spans(json.loads(text))
