"""Turns a program's output, read in pieces, into whole masked lines."""

import codecs
from collections.abc import Callable

from lely.secrets import vault

_LONGEST_LINE = 64 * 1024


class Lines:
    """Holds back an unfinished line, so a secret split over two reads is still found."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pending = ""
        self._after_return = False

    def feed(self, data: bytes) -> None:
        text = self._decoder.decode(data)
        if self._after_return:
            text = text.removeprefix("\n")
        self._after_return = text.endswith("\r")
        # A progress bar ends its lines with a carriage return alone.
        text = self._pending + text.replace("\r\n", "\n").replace("\r", "\n")
        whole, newline, self._pending = text.rpartition("\n")
        if newline:
            self._say(vault.scrub(whole))
        kept = max(vault.longest, 8192)
        if len(self._pending) > _LONGEST_LINE + kept:
            masked = vault.scrub(self._pending)
            self._pending = masked[-kept:]
            self._say(masked[:-kept])

    def close(self) -> None:
        rest = self._pending + self._decoder.decode(b"", final=True)
        self._pending = ""
        if rest:
            self._say(vault.scrub(rest))
