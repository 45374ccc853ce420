"""A strict protobuf wire decoder that owes nothing to the project's .proto files."""

import base64
import functools
import struct

VARINT, FIXED64, LENGTH, FIXED32 = 0, 1, 2, 5


class Malformed(ValueError):
    """The bytes are not what a strict receiver would accept."""


def _varint(data, at):
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    value = 0
    for shift in range(0, 70, 7):
        if at >= len(data):
            raise Malformed("truncated varint")
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise Malformed("overlong varint")


def fields(data):
    """Yield (number, wire type, value) for each field of a message."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == VARINT:
            value, at = _varint(data, at)
        else:
            if wire_type == LENGTH:
                size, at = _varint(data, at)
            elif wire_type in (FIXED64, FIXED32):
                size = 8 if wire_type == FIXED64 else 4
            else:
                raise Malformed(f"wire type {wire_type}")
            if at + size > len(data):
                raise Malformed(f"field {number} is truncated")
            value, at = data[at:at + size], at + size
        yield number, wire_type, value


def _string(raw):
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        raise Malformed(f"invalid UTF-8 in {raw!r}") from error


# Each scalar type's wire type, and the way to the value it has in OTLP/JSON.
_SCALARS = {
    "string": (LENGTH, _string),
    "id": (LENGTH, bytes.hex),
    "bytes": (LENGTH, lambda raw: base64.b64encode(raw).decode()),
    "bool": (VARINT, bool),
    "uint": (VARINT, int),
    "int64": (VARINT, lambda n: n - (1 << 64) if n >> 63 else n),
    "double": (FIXED64, lambda raw: struct.unpack("<d", raw)[0]),
    "fixed64": (FIXED64, lambda raw: int.from_bytes(raw, "little")),
    "fixed32": (FIXED32, lambda raw: int.from_bytes(raw, "little")),
}


def decoder(schema):
    """Gives decode(message, data), which makes a dict. Results share parts, so change none.

    schema[message] maps field numbers to "name type" or "name type[]".
    """
    def plan(name, kind):
        single = kind.removesuffix("[]")
        return name, single != kind, single, *_SCALARS.get(single, (LENGTH, None))

    plans = {message: {number: plan(*text.split()) for number, text in members.items()}
             for message, members in schema.items()}

    def decode(message, data):
        result, members = {}, plans[message]
        for number, wire_type, raw in fields(data):
            if number not in members:
                raise Malformed(f"{message} has no field {number}")
            name, repeated, kind, expected, convert = members[number]
            if wire_type != expected:
                raise Malformed(f"{message}.{name} has wire type {wire_type}")
            value = convert(raw) if convert else (recall if len(raw) < 256 else decode)(kind, raw)
            if repeated:
                result.setdefault(name, []).append(value)
            elif name in result:
                raise Malformed(f"{message}.{name} occurs twice")
            else:
                result[name] = value
        return result

    recall = functools.lru_cache(4096)(decode)  # the same attributes come in span after span
    return decode


def _to_varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _to_varint(
        number >> 7)


def message(*pairs):
    """Encode (number, value) pairs: integers as varints, text and bytes by length."""
    out = b""
    for number, value in pairs:
        if isinstance(value, int):
            out += _to_varint(number << 3 | VARINT) + _to_varint(value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            out += _to_varint(number << 3 | LENGTH) + _to_varint(len(raw)) + raw
    return out
