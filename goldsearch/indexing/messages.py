"""What passes between a run and its workers: a line of JSON, and the bytes that it announces. Never a pickle."""

import json
from typing import IO, Any

from goldsearch.errors import DecodeError, ImageError, ReadError
from goldsearch.store.records import Content, Description, Row


def send(stream: IO[bytes], message: dict[str, Any], payload: bytes = b"") -> None:
    stream.write(json.dumps([message, len(payload)]).encode() + b"\n" + payload)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """Raises `EOFError` if the other side has gone."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    message, length = json.loads(line)
    payload = stream.read(length)
    if len(payload) < length:
        raise EOFError
    return message, payload


def send_description(stream: IO[bytes], description: Description) -> None:
    message = {"content": description.content, "times": [row.time for row in description.rows]}
    send(stream, message, b"".join(row.vector for row in description.rows))


def description_from(message: dict[str, Any], payload: bytes) -> Description:
    size = len(payload) // len(message["times"])
    rows = [Row(payload[n * size : (n + 1) * size], time) for n, time in enumerate(message["times"])]
    return Description(Content(*message["content"]), rows)


def send_failure(stream: IO[bytes], error: ImageError) -> None:
    send(stream, {"error": str(error), "lasting": isinstance(error, DecodeError)})


def failure_from(message: dict[str, Any]) -> ImageError:
    return (DecodeError if message["lasting"] else ReadError)(message["error"])
