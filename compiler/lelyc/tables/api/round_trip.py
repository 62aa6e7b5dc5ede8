"""Edits a YAML file so that every line that is not edited stays as it was typed."""

import io
import re
from difflib import SequenceMatcher
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from lelyc.tables.api.writing import Unwritable

_NULL = "tag:yaml.org,2002:null"
_STRING = "tag:yaml.org,2002:str"
#: What stands before a `---` and after a `...`, which ruamel does not keep.
_PARTS = re.compile(
    r"(?ms)((?:[ \t]*(?:[#%][^\n]*)?\n)*---(?: +#[^\n]*)? *\n)?(.*?)(^\.\.\.(?!\S).*)?"
)
_resolver: Any = yaml.resolver.Resolver()


class Document:
    """Change `root`, with values made by `node`, and then ask for `text`."""

    def __init__(self, text: str) -> None:
        parts = _PARTS.fullmatch(text)
        assert parts
        self._head, text, self._tail = parts.groups("")
        self._typed = text
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 1 << 30
        self._yaml.brace_single_entry_mapping_in_flow_sequence = True
        # ruamel writes None as nothing, which a spec takes for a slip.
        self._yaml.Representer = type("Representer", (self._yaml.Representer,), {})
        self._yaml.Representer.add_representer(
            type(None), lambda representer, _: representer.represent_scalar(_NULL, "null")
        )
        try:
            self.root, indent, offset = load_yaml_guess_indent(text, yaml=self._yaml)
        except YAMLError as error:
            raise Unwritable(f"it cannot be edited: {str(error).splitlines()[0]}") from None
        step = re.search(r"(?m)^\w+:\s*\n( +)\w", text)
        self._yaml.indent(
            mapping=len(step[1]) if step else 2, sequence=indent or 2, offset=offset or 0
        )
        self._before = self._dump()

    def _dump(self) -> str:
        self._yaml.dump(self.root, stream := io.StringIO())
        return stream.getvalue()

    def text(self) -> str:
        """ruamel keeps comments but respaces lines, so only its changes are carried over."""
        after = self._dump()
        merged = _merged(*map(_lines, (self._typed, self._before, after)))
        drafts = [merged] if self._typed.endswith("\n") else [merged.removesuffix("\n"), merged]
        text = next((draft for draft in drafts if _meaning(draft) == _meaning(after)), after)
        kept = {line.strip() for line in _lines(text)}
        if any(line.strip() not in kept for line in _remarks(_lines(self._typed))):
            raise Unwritable("the edit would lose a comment; make it yourself")
        return self._head + text + self._tail


def node(data: Any, like: Any = None) -> Any:
    """`data` for a document, in the style of the value `like`."""
    if isinstance(data, str):
        if "\n" in data and data.replace("\n", "").isprintable():
            return LiteralScalarString(data)
        # Specs are YAML 1.1, where more words than ruamel knows are not text.
        if _resolver.resolve(yaml.ScalarNode, data, (True, False)) != _STRING or "\n" in data:
            return DoubleQuotedScalarString(data)
        return type(like)(data) if isinstance(like, str) and data.isprintable() else data
    made: Any
    if isinstance(data, dict):
        made, flow = CommentedMap({key: node(value) for key, value in data.items()}), False
    elif isinstance(data, list):
        made, flow = CommentedSeq(map(node, data)), all(isinstance(item, str) for item in data)
    else:
        return data
    if like.fa.flow_style() if isinstance(like, type(made)) else flow:
        made.fa.set_flow_style()
    return made


def _meaning(text: str) -> Any:
    try:
        return _nulls_alike(yaml.load(text, yaml.CBaseLoader))
    except yaml.YAMLError:
        return text


def _nulls_alike(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _nulls_alike(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_nulls_alike, data))
    return None if data in ("~", "null", "Null", "NULL") else data


def _lines(text: str) -> list[str]:
    return [line + "\n" for line in text.removesuffix("\n").split("\n")]


def _opcodes(left: list[str], right: list[str]) -> list[Any]:
    return SequenceMatcher(None, left, right, autojunk=False).get_opcodes()


def _remarks(lines: list[str]) -> set[str]:
    """The lines that are comments. Inside a block of text, a `#` begins none."""
    inside: set[int] = set()
    for token in yaml.scan("".join(lines), yaml.CBaseLoader):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            inside.update(range(token.start_mark.line + 1, token.end_mark.line))
    return {n for at, n in enumerate(lines) if n.lstrip().startswith("#") and at not in inside}


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _peer(lines: list[str], place: int, new: str) -> int | None:
    """Where a sibling of a line that goes in at `place` is, or else its parent."""
    said = [at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    lead = re.compile(r" *-?").findall
    siblings = [at for at in said if at >= place][:1]
    siblings = [at for at in siblings if lead(lines[at])[0] == lead(new)[0]]
    above = (at for at in reversed(said) if at < place and _depth(lines[at]) <= _depth(new))
    return siblings[0] if siblings else next(above, None)


def _merged(typed: list[str], before: list[str], after: list[str]) -> str:
    # For each line that ruamel wrote, the typed lines that it stands for.
    origins: list[list[str]] = [[] for _ in range(len(before) + 1)]
    squeezed = ([re.sub(r"\s", "", line) for line in lines] for lines in (before, typed))
    for _, start, end, low, high in _opcodes(*squeezed):
        for offset, line in enumerate(typed[low:high]):
            origins[min(start + offset, end - 1) + 1].append(line)
    done, remarks = origins[0], _remarks(typed)
    for tag, start, end, low, high in _opcodes(before, after):
        old = [line for lines in origins[start + 1 : end + 1] for line in lines]
        if tag == "equal":
            done += old
            continue
        new = after[low:high]
        # ruamel indents every list alike, and a file need not.
        peer = _peer(before, start, new[0]) if new else None
        if peer is not None and origins[peer + 1]:
            shift = _depth(origins[peer + 1][0]) - _depth(before[peer])
            new = [" " * (_depth(n) + shift) + n.lstrip(" ") if n.strip() else n for n in new]
        if tag == "insert":
            # ruamel counts the comment over the next key to the end of the list before it.
            at, is_inner = len(done), new[0].startswith((" ", "- "))
            while at and (not done[at - 1].strip() or (is_inner and done[at - 1].startswith("#"))):
                at -= 1
            done[at:at] = new
        else:
            # Removing a key makes ruamel drop the comment lines that follow it.
            written = {line.strip() for line in after}
            lost = [n for n in old if (n in remarks and n.strip() not in written) or not n.strip()]
            done += [*new, *(line for line in lost if line not in new)]
    return "".join(done)
