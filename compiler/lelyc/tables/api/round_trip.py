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
_resolver: Any = yaml.resolver.Resolver()


class Document:
    """Change `root`, with values made by `node`, and then ask for `text`."""

    def __init__(self, text: str) -> None:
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
        try:
            same = yaml.load(merged, yaml.CBaseLoader), yaml.load(after, yaml.CBaseLoader)
        except yaml.YAMLError:
            return after
        return merged if _nulls_alike(same[0]) == _nulls_alike(same[1]) else after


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


def _is_remark(line: str) -> bool:
    return line.lstrip().startswith("#")


def _merged(typed: list[str], before: list[str], after: list[str]) -> str:
    # For each line that ruamel wrote, the typed lines that it stands for.
    origins: list[list[str]] = [[] for _ in range(len(before) + 1)]
    squeezed = ([re.sub(r"\s", "", line) for line in lines] for lines in (before, typed))
    for _, start, end, low, high in _opcodes(*squeezed):
        for offset, line in enumerate(typed[low:high]):
            origins[min(start + offset, end - 1) + 1].append(line)
    done = origins[0]
    for tag, start, end, low, high in _opcodes(before, after):
        old = [line for lines in origins[start + 1 : end + 1] for line in lines]
        new = after[low:high]
        if tag == "equal":
            done += old
        elif tag == "insert":
            # ruamel counts the comment over the next key to the end of the list before it.
            at, depth = len(done), len(new[0]) - len(new[0].lstrip())
            while at and (not done[at - 1].strip() or (depth and done[at - 1].startswith("#"))):
                at -= 1
            done[at:at] = new
        else:
            # Removing a key makes ruamel drop the comment lines that follow it.
            written = {line.strip() for line in after}
            lost = [n for n in old if (_is_remark(n) and n.strip() not in written) or not n.strip()]
            done += [*new, *(line for line in lost if line not in new)]
    return "".join(done)
