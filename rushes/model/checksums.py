"""Checksum files that lie beside a source: bare digits, or as sha256sum, BSD, OpenSSL and certutil write them."""

import codecs
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from rushes.model.errors import Code, RushesError

_DIGITS = {"sha256": 64, "md5": 32}
SIDECAR_BYTES = 2**20


def kind_of(name: str) -> str | None:
    """The algorithm of a checksum file, such as talk.md5, SHA256SUMS or md5sum.txt."""
    found = re.search(r"\.(sha256|md5)$|(?:^|/)(sha256|md5)sums?(?:\.txt)?$", name.lower())
    return (found[1] or found[2]) if found else None


def sidecars(name: str) -> Iterator[tuple[str, str]]:
    """The algorithms and the names to look for. Of two for one algorithm, the later is the more specific."""
    for base in dict.fromkeys([name.removesuffix(PurePosixPath(name).suffix), name]):
        for kind in _DIGITS:
            yield from ((kind, f"{base}.{suffix}") for suffix in (kind.upper(), kind))


def entries(data: bytes, kind: str) -> list[tuple[str, str]]:
    """Each path that is listed, with its checksum. Bare digits have an empty path."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's redirection
    digits = f"(?P<hex>[0-9a-f]{{{_DIGITS[kind]}}})"
    forms = (rf"\\?{digits}(?:\s+\*?(?P<name>.+))?", rf"\\?[\w-]+ ?\((?P<name>.*)\) ?= ?{digits}")
    return [
        ((match["name"] or "").replace("\\", "/"), match["hex"].lower())
        for line in data.decode("utf-16" if wide else "utf-8-sig", "replace").splitlines()
        for form in forms
        if (match := re.fullmatch(form, line.strip(), re.IGNORECASE))
    ]


def read_checksum(data: bytes, kind: str, name: str) -> str:
    """The checksum of the file called `name`, which may be one of several that are listed."""
    found, base = entries(data, kind), PurePosixPath(name).name
    values = {value for path, value in found if path.rpartition("/")[2] == base} or {value for _, value in found}
    if len(values) != 1:
        trouble = "does not say which checksum is this file's" if values else f"holds no {_DIGITS[kind]}-digit checksum"
        raise RushesError(Code.INVALID_REQUEST, f"The .{kind} file beside {base} {trouble}.")
    return values.pop()
