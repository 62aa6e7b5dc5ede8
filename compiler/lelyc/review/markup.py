"""Other people's text and HTML, made safe for the page."""

import re
from collections import Counter
from html import escape, unescape

from lely.render.text import inert, one_line
from lely.secrets import vault

_TAGS = {
    *("table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td"),
    *("ul", "ol", "li", "dl", "dt", "dd", "h4", "h5", "h6", "p", "pre", "br"),
    *("span", "code", "b", "strong", "i", "em", "small", "del", "ins", "sub", "sup"),
}
_CLASSES = {
    *("create", "update", "delete", "replace", "run"),
    *("destructive", "unchanged", "dim", "num", "key"),
}
_SPANS = {name: set(map(str, range(1, 101))) for name in ("colspan", "rowspan")}
_MOST_CHARACTERS = 2_000_000
_DEEPEST = 100
_TAG = re.compile(r"<(/?)([a-z][^\s/>]*)", re.IGNORECASE)
_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<]+")
_NEVER_NESTED = {"p", "li", "dt", "dd", "tr", "td", "th", "tbody", "br", "hr", "img"}


def text(words: str) -> str:
    return escape(one_line(words))


def lines(words: str) -> str:
    """For an element that keeps line ends."""
    return escape(inert(vault.scrub(words)))


def view(html: str) -> str:
    """A plugin's view. A plan file can be written by hand, so it is cleaned here."""
    # Imported here: few plans have a view.
    import nh3

    if len(html) > _MOST_CHARACTERS or _too_deep(html):
        return '<p class="dim">The step’s own view is too large or too deeply nested to show.</p>'
    cleaned = nh3.clean(
        html,
        tags=_TAGS,
        clean_content_tags={"script", "style"},
        attributes={"*": set()},
        tag_attribute_values=dict.fromkeys(("td", "th"), _SPANS),
        allowed_classes=dict.fromkeys(_TAGS, _CLASSES),
    )
    # What a reader sees is masked, however entities spelt it. No `<` or `>` is left but a tag's.
    return inert(_BETWEEN_TAGS.sub(lambda found: _masked(found[0]), cleaned))


def _masked(escaped: str) -> str:
    return escape(vault.scrub(unescape(escaped)), quote=False)


def _too_deep(html: str) -> bool:
    """An HTML parser's time grows with the square of the depth."""
    depths: Counter[str] = Counter()
    total = 0
    for closing, name in _TAG.findall(html.lower()):
        if name not in _NEVER_NESTED:
            move = -bool(depths[name]) if closing else 1
            depths[name], total = depths[name] + move, total + move
            if total > _DEEPEST:
                return True
    return False
