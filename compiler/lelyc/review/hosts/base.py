"""What lely needs of a CI host."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from lely.errors import LelyError
from lelyc.diagnostics import Diagnostic

if TYPE_CHECKING:
    from lelyc.review.api import Api


class Comment(NamedTuple):
    """`path` is where the API edits it."""

    path: str
    author: str
    text: str


class Host(ABC):
    #: The longest comment. lely counts bytes, which is never less than the host counts.
    limit: ClassVar[int]
    #: The variables that may hold the token, and what that token must be allowed.
    tokens: ClassVar[tuple[str, ...]]
    permission: ClassVar[str]

    #: The pull request's number, whether a fork made it, and git's names for its base, best first.
    number: str | None = None
    fork = False
    bases: tuple[str, ...] = ()
    #: The addresses of the API and of this run's page.
    address = ""
    run: str | None = None

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env

    @cached_property
    def api(self) -> "Api":
        # Imported here: urllib is slow to load, and most commands post nothing.
        from lelyc.review.api import Api

        for name in self.tokens:
            if token := self.env.get(name, "").strip():
                return Api(self.address, token)
        raise LelyError(f"{self.tokens[0]} is not set; {self.permission}")

    @abstractmethod
    def me(self) -> str:
        """Whose token this is, as a comment names its author."""

    @abstractmethod
    def comments(self) -> Iterator[Comment]: ...

    @abstractmethod
    def post(self, text: str) -> None: ...

    @abstractmethod
    def edit(self, comment: Comment, text: str) -> None: ...

    def summary_room(self) -> int | None:
        """How many bytes the run's page can still take. None where there is no such page."""
        return None

    def summarise(self, text: bytes) -> str | None:
        """Adds to the run's page, and gives the log command that completes it, if any."""
        return None

    def annotation(self, found: Diagnostic) -> str | None:
        """The log command that marks a line of a file."""
        return None
