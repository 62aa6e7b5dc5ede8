"""The `${…}` references of a stevin project, for one target."""

import re
from collections.abc import Callable, Iterable, Mapping

from lely.steps.tables.resolving import PLACEHOLDER
from lely.suggest import Mistake, hint

REFERENCE = re.compile(r"\$\{([\w.-]+)\}")
#: Gives "$" unless the project defines it. The config's `$${` cannot serve: to stevin, `$${price}`
#: is a dollar sign and then the price.
DOLLAR = "${dollar}"
#: stevin takes only these for references, so its specs hold others, such as `${1}`, as text.
_SURELY_A_NAME = re.compile(r"(var|resources)\..*|[a-z_]\w*(\.[a-z_]\w*)*", re.ASCII | re.I)


class Variables:
    """`own` beat the bundle's. A value of None is known only when the step is planned.

    `bundle` answers for a full reference, such as `var.x`, and raises KeyError if it has none.
    """

    def __init__(
        self,
        own: Mapping[str, str | None],
        bundle: Callable[[str], str | None] | None = None,
        bundle_names: Iterable[str] = (),
    ) -> None:
        self._own, self._bundle, self._names = own, bundle, [*own, *bundle_names]
        self._placeholders: dict[str, str] = {}
        #: The values that were taken from the bundle's files.
        self.assumed: dict[str, str] = {}

    @property
    def late(self) -> dict[str, str]:
        return {placeholder: reference for reference, placeholder in self._placeholders.items()}

    @property
    def asks_bundle(self) -> bool:
        late = (name.removeprefix("var.") for name in self._placeholders)
        return bool(self.assumed) or any(name not in self._own for name in late)

    def get(self, written: str) -> str:
        reference = written if written.startswith(("var.", "resources.")) else f"var.{written}"
        name = reference.removeprefix("var.")
        try:
            if name in self._own or self._bundle is None:
                value = self._own[name]
            elif (value := self._bundle(reference)) is not None:
                self.assumed[reference] = value
        except KeyError:
            if name == "dollar":
                return "$"
            if not _SURELY_A_NAME.fullmatch(written):
                return f"${{{written}}}"
            raise Mistake(
                f'there is no variable "{name}"', hint(name, self._names, "variables")
            ) from None
        if value is None:
            number = len(self._placeholders)
            return self._placeholders.setdefault(reference, PLACEHOLDER.format(number))
        return value

    def restored(self, text: str) -> str:
        """For a message: the text with its late values as they were written."""
        for reference, placeholder in self._placeholders.items():
            text = text.replace(placeholder, f"${{{reference}}}")
        return text
