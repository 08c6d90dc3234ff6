"""Names and strings as LLVM's text spells them."""

from __future__ import annotations

import re

PLAIN = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")
UNPRINTABLE = re.compile(rb"[^ !#-\[\]-~]")
ESCAPED = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def quote_bytes(data: bytes) -> str:
    return '"' + UNPRINTABLE.sub(lambda match: b"\\%02X" % match[0][0], data).decode() + '"'


def quote(text: str) -> str:
    return quote_bytes(text.encode(errors="surrogateescape"))


def identifier(name: str) -> str:
    return name if PLAIN.fullmatch(name) else quote(name)


def unquote_bytes(token: str) -> bytes:
    return ESCAPED.sub(
        lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]),
        token[1:-1].encode(errors="surrogateescape"),
    )


def unquote(token: str) -> str:
    """The text of a string or of a name, quoted or not."""
    return unquote_bytes(token).decode(errors="surrogateescape") if token[:1] == '"' else token


def name_in(ref: str) -> str:
    """The name in a reference such as `%x` or `@"a b"`, or "" if it has only a number."""
    return "" if ref[1].isdigit() else unquote(ref[1:])
