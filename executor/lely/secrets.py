"""Secrets, and the one place that knows which texts must never be written."""

import base64
import json
import re
import threading
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

from lely.errors import LelyError

MASK = "***"

#: Sign-in and CI tokens that a run's environment can hold.
TOKEN_VARIABLES = (
    "DATABRICKS_TOKEN",
    "DATABRICKS_CLIENT_SECRET",
    "DATABRICKS_PASSWORD",
    "DATABRICKS_OIDC_TOKEN",
    "ARM_CLIENT_SECRET",
    "GOOGLE_CREDENTIALS",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "SYSTEM_ACCESSTOKEN",
    "CI_JOB_TOKEN",
    "CI_JOB_JWT_V2",
    "GITLAB_TOKEN",
)

# A very short text turns up everywhere by chance, and masking it there would give it away.
_SHORTEST = 4
_SHORTEST_INSIDE_A_WORD = 6
_SHORTEST_PART = 8

# Tokens minted during a run are known only by their shape: a JWT, or a Databricks token.
_MINTED = re.compile(r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*|d(?:api|ose)[0-9a-f]{32}(?:-\d)?")


class Secret:
    """Text nobody may see. It prints as `***`; `reveal()` gives the text."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a Secret holds text, not {type(text).__name__}")
        self._text = text
        vault.add(text)

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return MASK

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and type(other) is type(self) and other._text == self._text

    def __hash__(self) -> int:
        # A hash of the text could be printed, and tested against guesses.
        return hash(Secret)


class UnsetSecret(Secret):
    """Stands for an environment variable that is not set here.

    A read-only planner often lacks the deploy's secrets, and most steps plan without them.
    """

    __slots__ = ()

    def __init__(self, variable: str) -> None:
        self._text = variable

    def reveal(self) -> str:
        raise LelyError(f"the environment variable {self._text} is empty or not set")


class _Masks(NamedTuple):
    forms: list[str]
    words: list[tuple[str, re.Pattern[str]]]


class Vault:
    """Every secret this process has met, in each spelling a program might print."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        self._spellings: dict[str, set[str]] = {}
        self._masks: _Masks | None = None

    @property
    def longest(self) -> int:
        return max(map(len, self._current().forms[:1]), default=_SHORTEST_INSIDE_A_WORD)

    def add(self, text: str) -> None:
        with self._lock:
            if text not in self._spellings and len(text.strip()) >= _SHORTEST:
                self._spellings[text], self._masks = _spellings(text), None

    def add_tokens(self, values: Iterable[str | None]) -> None:
        for value in values:
            # A placeholder such as "test" is no token, and is a common word.
            if value and len(value) >= _SHORTEST_PART:
                self.add(value)

    def allow(self, text: str) -> None:
        """Never mask `text`: it is public already."""
        with self._lock:
            self._spellings[text], self._masks = set(), None

    def _current(self) -> _Masks:
        with self._lock:
            if self._masks is None:
                every = {form for forms in self._spellings.values() for form in forms}
                long = (form for form in every if len(form) >= _SHORTEST_INSIDE_A_WORD)
                short = (t.strip() for t, forms in self._spellings.items() if forms)
                self._masks = _Masks(
                    sorted(long, key=lambda form: (-len(form), form)),
                    [
                        (word, re.compile(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"))
                        for word in short
                        if len(word) < _SHORTEST_INSIDE_A_WORD
                    ],
                )
            return self._masks

    def scrub(self, text: str) -> str:
        masks = self._masks or self._current()
        for form in masks.forms:
            if form in text:
                text = text.replace(form, MASK)
        for form, word in masks.words:
            if form in text:
                text = word.sub(MASK, text)
        if "eyJ" in text or "dapi" in text or "dose" in text:
            text = _MINTED.sub(MASK, text)
        return text

    def holds(self, text: str) -> bool:
        return self.scrub(text) != text

    def scrub_data(self, value: Any) -> Any:
        """Plain data with every secret in it masked, keys and numbers included."""
        if isinstance(value, str):
            return self.scrub(value)
        if isinstance(value, Mapping):
            return {self.scrub_data(key): self.scrub_data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.scrub_data(item) for item in value]
        if isinstance(value, Secret) or (type(value) is int and self.holds(str(value))):
            return MASK
        return value


def _spellings(text: str) -> set[str]:
    # Imported here: it loads a table of two thousand entities.
    import html

    # Output is masked a line at a time, so each line of a key file counts as well.
    lines = {line.strip() for line in text.splitlines()}
    forms = {line for line in lines if len(line) >= _SHORTEST_PART}
    for whole in {text, text.strip()}:
        raw = whole.encode(errors="surrogateescape")
        as_json = json.dumps(whole, ensure_ascii=False)[1:-1]
        as_url = quote(raw, safe="")
        forms |= {
            whole,
            repr(whole)[1:-1],
            repr(raw)[2:-1],
            as_json,
            as_json.replace("/", "\\/"),
            re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", as_json),  # as Go writes it
            json.dumps(whole)[1:-1],
            as_url,
            re.sub("%..", lambda found: found[0].lower(), as_url),
            quote(raw),
            quote(raw, safe="!*'()"),  # as JavaScript writes it
            quote_plus(raw),
            raw.hex(),
            # As Python, a shell and SQL each put a quote inside quotes.
            *(whole.replace("'", inner) for inner in ("'\"'\"'", "'\\''", "''", "\\'")),
        }
        # JSON is itself often put into a page, or into a JSON string.
        for inner in (whole, as_json, json.dumps(whole)[1:-1]):
            forms |= {html.escape(inner), html.escape(inner, quote=False), json.dumps(inner)[1:-1]}
        for encoded in _base64_spellings(raw):
            forms |= {encoded, encoded.replace("+", "-").replace("/", "_")}
    return forms


def _base64_spellings(raw: bytes) -> Iterable[str]:
    for ending in (b"", b"\n"):
        whole = base64.b64encode(raw + ending).decode()
        yield whole
        for width in (64, 76):  # where openssl and base64 wrap their lines
            rows = (whole[start : start + width] for start in range(0, len(whole), width))
            yield from (row for row in rows if len(row) >= _SHORTEST_PART)
    # Inside a longer text, such as "user:token", the encoding depends on where the secret starts.
    for offset, mixed in ((0, 0), (1, 2), (2, 3)):
        yield base64.b64encode(bytes(offset) + raw).decode()[mixed : (offset + len(raw)) * 4 // 3]


vault = Vault()
