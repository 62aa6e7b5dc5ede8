"""`adopt`: what was changed by hand goes back into the specs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path

from lely.errors import LelyError
from lely.steps.tables import planning
from lely.steps.tables.changes import Claim, Create
from lely.steps.tables.live import Live
from lely.steps.tables.migration import Choices, Diff
from lely.system import files
from lely_grammar.nodes import Map, Node, Scalar, Seq
from lely_ir.tables import kind_of
from lelyc.tables.api import drafts, site, writing
from lelyc.tables.api.drafts import LINE_END, described
from lelyc.tables.api.site import DEFAULTS, Options, Site
from lelyc.tables.api.writing import Unwritable
from lelyc.tables.specs import Spec
from lelyc.tables.variables import REFERENCE

_BOM = "\ufeff"


@dataclass
class Adoption:
    """One spec that had drifted. `left` is what still differs; `failed`, why it is untouched."""

    name: str
    path: Path
    before: str
    after: str
    adopted: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    failed: str | None = None


def adopt(
    names: Sequence[str] = (), options: Options = DEFAULTS, *, dry_run: bool = False
) -> list[Adoption]:
    """Edits YAML specs to match the workspace, which it only reads."""
    loaded = site.load(options)
    with site.opened(loaded, options) as at:
        desired = at.desired
        with at.console.working("reading"):
            live = planning.read(at.warehouse, desired, names)
        specs = dict(zip((o.name for o in desired.objects), loaded.specs.values(), strict=True))
        drifted = [
            diff
            for diff in planning.compare(desired, live, Choices(names))
            if not all(isinstance(change, Claim) for change in diff.changes)
        ]
        values = _values(at, [specs[diff.spec.name] for diff in drifted])
        with at.console.working("editing specs"):
            found = [_one(at, specs[diff.spec.name], diff, live, values) for diff in drifted]
            texts = {one.path: one.after for one in found if one.after != one.before}
            refused = drafts.breaking(loaded, texts, {})
    found = [
        Adoption(one.name, one.path, one.before, one.before, failed=refused[one.path])
        if one.path in refused
        else one
        for one in found
    ]
    edited = [one for one in found if one.after != one.before and not dry_run]
    for one in edited:
        if LINE_END.sub("\n", _typed(one.path).removeprefix(_BOM)) != one.before:
            raise LelyError(f"{one.path} was edited meanwhile, so nothing was written")
    for one in edited:
        _save(one.path, one.after)
    return found


def _texts(node: Node | None) -> list[str]:
    if isinstance(node, Seq | Map):
        inner = node.items if isinstance(node, Seq) else node.entries.values()
        return [text for one in inner for text in _texts(one)]
    return [node.text] if isinstance(node, Scalar) else []


def _values(at: Site, specs: list[Spec]) -> dict[str, str]:
    """The references that these specs use, and the target's own variables."""
    project = at.loaded.project
    texts = _texts(project.nodes.get("contract_roles"))
    for spec in specs:
        root = None if spec.path.suffix.lower() == ".sql" else project.files.parse(spec.source)
        if isinstance(root, Map):
            # A seed's cells are taken as they are.
            said = (n for key, n in root.entries.items() if key != "seed" or isinstance(n, Scalar))
            texts += (text for node in said for text in _texts(node))
    return at.values(match[0] for text in texts for match in REFERENCE.finditer(text))


def _roles(at: Site, values: Mapping[str, str]) -> dict[str, tuple[str, ...]] | None:
    node = at.loaded.project.nodes.get("contract_roles")
    if not isinstance(node, Map):
        return None
    return {
        role: tuple(REFERENCE.sub(lambda match: values[match[0]], text) for text in _texts(who))
        for role, who in node.entries.items()
    }


def _one(at: Site, spec: Spec, diff: Diff, live: Live, values: Mapping[str, str]) -> Adoption:
    # Imported here: ruamel is slow to load, and only this command needs it.
    from lelyc.tables.api.editing import INTENDED, Editor
    from lelyc.tables.api.round_trip import Document

    name, manage, text = diff.spec.name, at.desired.manage, spec.source.text
    found = Adoption(name, spec.path, text, text)
    if diff.live is None or Create() in diff.changes:
        found.left = [f"there is no such {kind_of(diff.spec)}; apply its spec, or delete that"]
        return found
    reasons = {}
    try:
        if spec.path.suffix.lower() == ".sql":
            raise Unwritable("only YAML specs are edited")
        document = Document(text)
        # Of two variables with one value, the one that this spec uses is meant.
        own = dict(sorted(values.items(), key=lambda pair: pair[0] not in text))
        writer = writing.writer_for(manage, own, name.partition(".")[0])
        editor = Editor(document.root, diff, writer, values)
        for change in diff.changes:
            try:
                if not isinstance(change, INTENDED):
                    editor.adopt(change)
            except Unwritable as error:
                reasons[described(change)] = f": {error}"
        after = document.text()
        edited = drafts.read_back(spec.path, after, values, manage, _roles(at, values))
        left = list(map(described, drafts.differences(edited, manage, live)))
        if new := set(left).difference(map(described, diff.changes)):
            raise Unwritable(f"the edit would also bring about this: {min(new)}")
    except Unwritable as error:
        found.failed = str(error)
        return found
    adopted = (words for words in map(described, diff.changes) if words not in left)
    found.adopted = list(dict.fromkeys(adopted))
    found.left = [
        words + reasons.get(words, "") for words in dict.fromkeys(left) if words != "claim"
    ]
    found.after = after if found.adopted else text
    return found


def _typed(path: Path) -> str:
    return path.read_bytes().decode(errors="replace")


def _save(path: Path, text: str) -> None:
    """With the file's byte order mark and permissions, and each line with its own end."""
    typed, mode = _typed(path), path.stat().st_mode
    old, new = LINE_END.split(typed.removeprefix(_BOM)), text.split("\n")
    had = LINE_END.findall(typed)
    usual = max(sorted(set(had)), key=had.count, default="\n")
    ends, had = [usual] * len(new), [*had, usual]
    for start, at, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        ends[at : at + size] = had[start : start + size]
    lines = map("".join, zip(new, [*ends[:-1], ""], strict=True))
    files.write(path, (_BOM * typed.startswith(_BOM) + "".join(lines)).encode())
    path.chmod(mode)
