"""The one comment, the run's summary and annotations, for any host.

Nothing here raises: failing to post never changes how a command ends.
"""

import hashlib
import os
import posixpath
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec

from lely.errors import LelyError
from lely.render.text import inert
from lely.system.console import Console
from lely.system.git import Repository
from lely_ir.plan import Kind, Plan
from lely_ir.project import TOML_NAME, YAML_NAME
from lely_ir.result import Result
from lelyc.diagnostics import Diagnostic
from lelyc.review import markdown
from lelyc.review.hosts.base import Host

#: GitHub shows no more than this many of each severity for a step.
_MOST_ANNOTATIONS = 10
_TRIES = 3
_LONGEST_WAIT = 20


class Publisher:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._expected: tuple[Kind, str, str] | None = None
        # lely's own log commands must get past the console, which breaks up everyone else's.
        self._log = os.dup(2)

    def expect(self, kind: Kind, target: str, config: Path | None) -> None:
        from lelyc import loading

        path = (config or Path()).resolve()
        path = path / YAML_NAME if path.is_dir() else path
        with suppress(LelyError):
            path = loading.config_path(config)
        repo = Repository.around(path.parent)
        folder = path.parent.relative_to(repo.top).as_posix() if repo else "."
        self._expected = kind, target, _project(folder, path.name)

    def plan(self, console: Console, plan: Plan, *, saved: bool) -> None:
        render = partial(markdown.plan_markdown, plan, saved=saved)
        folder = plan.checkout.project if plan.checkout else "."
        about = plan.kind, plan.project.target, _project(folder, plan.project.config)
        self._summarise(console, lambda room: render(limit=room))
        self._comment(
            console, self._expected or about, lambda room: render(limit=room, run=self.host.run)
        )

    def result(self, console: Console, result: Result) -> None:
        self._summarise(console, lambda room: markdown.result_markdown(result, limit=room))
        if self._expected:
            text = markdown.failure_markdown(*self._expected[:2], self.host.run)
            self._comment(console, self._expected, lambda room: text)

    def annotate(self, diagnostics: Sequence[Diagnostic]) -> None:
        for severity in ("error", "warning"):
            for found in [d for d in diagnostics if d.severity == severity][:_MOST_ANNOTATIONS]:
                path = Path(os.path.abspath(found.file))
                repo = Repository.around(path.parent)
                file = path.relative_to(repo.top).as_posix() if repo else found.file
                message = found.message + (f"\nhelp: {found.help}" if found.help else "")
                marked = msgspec.structs.replace(found, file=inert(file), message=inert(message))
                self._command(self.host.annotation(marked))

    def _summarise(self, console: Console, render: Callable[[int], str]) -> None:
        with _attempt(console, "write the run's summary"):
            if (room := self.host.summary_room()) is not None:
                text = b"\n" + render(room - 1).encode()
                if len(text) > room:
                    raise LelyError("it is full")
                self._command(self.host.summarise(text))

    def _comment(
        self, console: Console, about: tuple[Kind, str, str], render: Callable[[int], str]
    ) -> None:
        if self.host.number is None:
            console.log("This run is not for a pull request, so there is no comment.")
            return
        key = hashlib.sha256(os.fsencode("\0".join(about))).hexdigest()[:24]
        marker = f"<!-- lely comment {key} -->"
        with _attempt(console, "comment on the pull request"):
            text = f"{marker}\n{render(self.host.limit - len(marker) - 1)}"
            done = _keep(self.host, marker, text)
            console.log(f"{done} on pull request {self.host.number}.")

    def _command(self, line: str | None) -> None:
        if line:
            with suppress(OSError):
                os.write(self._log, os.fsencode(f"{line}\n"))


def _project(folder: str, config: str) -> str:
    """A config that moves between its two usual files is still the same project."""
    return folder if config in (YAML_NAME, TOML_NAME) else posixpath.join(folder, config)


def _keep(host: Host, marker: str, text: str, tries: int = _TRIES) -> str:
    """Each try looks again first, so a post that landed but answered badly is not repeated."""
    from lelyc.review.api import ApiError

    try:
        me = host.me()
        # At the very start: a plan's text, or a reply that quotes it, can hold a marker too.
        ours = (c for c in host.comments() if c.author == me and c.text.startswith(marker))
        if (comment := next(ours, None)) is None:
            host.post(text)
            return "Commented"
        if comment.text.strip() != text.strip():
            host.edit(comment, text)
        return "Updated the comment"
    except ApiError as error:
        busy = error.wait is not None or error.status == 429 or error.status >= 500
        wait = 1 if error.wait is None else error.wait
        if busy and tries > 1 and wait <= _LONGEST_WAIT:
            time.sleep(wait)
            return _keep(host, marker, text, tries - 1)
        if error.status in (401, 403, 404) and not busy:
            raise LelyError(f"{error}; {host.permission}") from None
        raise


@contextmanager
def _attempt(console: Console, what: str) -> Iterator[None]:
    try:
        yield
    except (LelyError, OSError) as error:
        console.log(f"warning: could not {what}: {error}")
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        console.log(f"warning: could not {what}: the host's answer was not understood ({error!r})")
