"""JSON calls to a CI host. The token goes to that host alone: never in clear or by a redirect."""

import re
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

import msgspec

from lely.errors import LelyError
from lely_ir import __version__

_SECONDS = 15
_MOST_PAGES = 100
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_NEXT = re.compile(r'<([^>]+)>\s*;\s*rel="next"')


class ApiError(LelyError):
    """`wait` is how many seconds the host asked for before another try."""

    def __init__(self, message: str, status: int, wait: int | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


class _NoRedirects(request.HTTPRedirectHandler):
    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class Api:
    def __init__(self, base: str, token: str) -> None:
        parts = urlsplit(base)
        local = parts.hostname in _LOOPBACK
        if parts.scheme != "https" and not (parts.scheme == "http" and local):
            raise LelyError(f'"{base}" is not an https address, so the token was not sent')
        if not re.fullmatch(r"[!-~]+", token):
            raise LelyError("the token holds characters that no token has")
        self._base, self._origin = base.rstrip("/") + "/", parts[:2]
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": f"lely/{__version__}",
        }
        # A proxy would read a token that is sent to this machine in clear.
        self._opener = request.build_opener(
            _NoRedirects, request.ProxyHandler({} if local else None)
        )

    def call(self, method: str, path: str, body: object = None) -> Any:
        return self._send(method, urljoin(self._base, path), body)[0]

    def pages(self, path: str) -> Iterator[Any]:
        """The entries of every page of a list."""
        url = urljoin(self._base, path)
        for _ in range(_MOST_PAGES):
            entries, link = self._send("GET", url, None)
            yield from entries
            if not (following := _NEXT.search(link)):
                return
            url = urljoin(url, following[1])
        raise LelyError(f"there are more than {_MOST_PAGES} pages of comments")

    def _send(self, method: str, url: str, body: object) -> tuple[Any, str]:
        parts = urlsplit(url)
        if parts[:2] != self._origin:
            raise LelyError(f"the host pointed to {parts.netloc}, where the token is not sent")
        data = None if body is None else msgspec.json.encode(body)
        call = request.Request(url, data, self._headers, method=method)
        what = f"{method} {parts.path}"
        try:
            with self._opener.open(call, timeout=_SECONDS) as answer:
                return msgspec.json.decode(answer.read()), answer.headers.get("Link", "")
        except HTTPError as error:
            with error:
                said = " ".join(error.read(4096).decode(errors="replace").split())
            wait = error.headers.get("Retry-After", "")
            message = f"{what} gave {error.code} {'' if said.startswith('<') else said}".strip()
            raise ApiError(message, error.code, int(wait) if wait.isdecimal() else None) from None
        except msgspec.DecodeError:
            # Azure DevOps answers a bad token with 203 and its sign-in page.
            raise ApiError(f"{what} did not answer in JSON", 401) from None
        except (OSError, HTTPException) as error:
            raise LelyError(f"{what} failed: {getattr(error, 'reason', error)}") from None
