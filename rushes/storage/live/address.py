"""The URLs of live streams. They hold keys, so no message quotes one."""

from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from rushes.model.errors import Code, RushesError
from rushes.storage.guard import Guard

_PORTS = {"rtmp": 1935, "rtmps": 443, "srt": None, "http": 80, "https": 443}
# Others would make it listen, or bind to an address of the caller's choice.
_SRT_OPTIONS = ("streamid", "passphrase", "pbkeylen", "latency", "mode")
_LONGEST_LATENCY = 10_000  # ms


@dataclass(frozen=True, repr=False)
class Address:
    url: str
    scheme: str
    login: str
    host: str
    port: int
    path: str
    query: str


def stream_address(url: str, guard: Guard) -> Address:
    """Refuses what can be told from the text. Names are checked when the connection is made."""
    try:
        # SRT's stream ids begin with a "#", which people paste as it is.
        parts = urlsplit(url, allow_fragments=not url.lower().startswith("srt:"))
        port = parts.port or _PORTS.get(parts.scheme)
        (parts.hostname or "").encode("idna")
    except ValueError:
        raise _invalid("its host or port is not valid") from None
    if parts.scheme not in _PORTS or not parts.hostname:
        raise _invalid("a stream's URL starts with rtmp://, rtmps://, srt://, http:// or https://, and names a host")
    if not port:
        raise _invalid("an SRT URL needs a port")
    if " " in url or not url.isprintable():
        raise _invalid("it holds a space or a control character")
    guard.check_host(parts.hostname)
    login = parts.netloc.rpartition("@")[0]
    address = Address(url, parts.scheme, login, parts.hostname, port, parts.path, parts.query)
    if address.scheme == "srt":
        srt_options(address)
    return address


def srt_options(address: Address) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in address.query.split("&") if pair)
    options = {name: unquote(value) for name, _, value in pairs}
    if not set(options) <= set(_SRT_OPTIONS):
        raise _invalid(f"SRT takes only the options {', '.join(_SRT_OPTIONS)}")
    if any("&" in value or not value.isprintable() for value in options.values()):
        raise _invalid("an SRT option holds an & or a control character")
    if options.setdefault("mode", "caller") != "caller":
        raise _invalid("Rushes calls the stream's server, so SRT's mode must be caller")
    latency = options.setdefault("latency", "500")  # time to resend lost packets, which matters more here than delay
    if not (latency.isascii() and latency.isdigit() and len(latency) < 6 and int(latency) <= _LONGEST_LATENCY):
        raise _invalid(f"SRT's latency is in milliseconds, up to {_LONGEST_LATENCY}")
    if "passphrase" in options and not 10 <= len(options["passphrase"].encode()) <= 79:
        raise _invalid("an SRT passphrase has 10 to 79 characters")
    return options


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _invalid(why: str) -> RushesError:
    return RushesError(Code.INVALID_REQUEST, f"url: {why}.")
