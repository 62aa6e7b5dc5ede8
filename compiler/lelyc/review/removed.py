"""Steps that the config no longer names. lely keeps no state, so git is asked.

The old config is only parsed: no plugin of it is looked for or loaded.
"""

import os
import tempfile
from collections.abc import Hashable, Iterator
from pathlib import Path

from lely.errors import LelyError
from lely.system.console import Console
from lely.system.git import Repository
from lely_grammar.nodes import Map, Node, Seq
from lely_ir.plan import Removed
from lely_ir.project import TOML_NAME, YAML_NAME
from lelyc.config import files, model
from lelyc.config.model import Config, StepConfig
from lelyc.diagnostics import Report
from lelyc.review import detected, hosts


def find(console: Console, config: Config, target: str, ref: str | None) -> tuple[Removed, ...]:
    """Without `ref`, since the pull request's base; then nothing that goes wrong is an error."""
    try:
        repo = Repository.around(config.path.parent)
        commit = _base(repo) if ref is None else _named(repo, ref)
        before = repo and commit and _config_at(console, repo, commit, config.path)
        return tuple(_compare(before, config, target, commit)) if before and commit else ()
    except LelyError as error:
        if ref is not None:
            raise
        console.log(f"warning: removed steps were not looked for: {error}")
        return ()


def _named(repo: Repository | None, ref: str) -> str:
    if repo is None:
        raise LelyError("--since needs a git repository, and the project is in none")
    if commit := _commit(repo, ref):
        return commit
    raise LelyError(f'--since: this clone has no commit "{ref}"; lely does not fetch')


def _base(repo: Repository | None) -> str | None:
    name = detected()
    bases = hosts.named(name).bases if name else ()
    if not (repo and bases):
        return None
    for base in bases:
        if commit := _commit(repo, base):
            # A step added to the base after the branch left it was not removed by the branch.
            return repo.run("merge-base", commit, "HEAD", may_miss=True).strip() or commit
    raise LelyError("the pull request's base is not in this clone; fetch more of the history")


def _commit(repo: Repository, ref: str) -> str:
    asked = ("rev-parse", "-q", "--verify", "--end-of-options")
    found = repo.run(*asked, ref, may_miss=True).strip()
    return found and repo.run(*asked, f"{found}^{{commit}}", may_miss=True).strip()


def _config_at(console: Console, repo: Repository, commit: str, path: Path) -> Config | None:
    usual = (YAML_NAME, TOML_NAME)
    with tempfile.TemporaryDirectory(prefix="lely-") as folder:
        for name in usual if path.name in usual else (path.name,):
            wanted = f"{commit}:{path.with_name(name).relative_to(repo.top).as_posix()}\n"
            found = repo.run("cat-file", "--batch", "--follow-symlinks", stdin=os.fsencode(wanted))
            head, _, text = found.partition("\n")
            if head.split()[1:2] == ["blob"]:
                Path(folder, name).write_bytes(os.fsencode(text))
        try:
            old = Path(folder, path.name) if path.name not in usual else files.find(Path(folder))
        except LelyError:
            old = None
        if old is None or old.parent != Path(folder) or not old.is_file():
            console.log(
                f"The project had no config at {commit[:12]}, so there is nothing to compare."
            )
            return None
        report = Report()
        config = model.read(old, files.Files(old.parent, report))
    if report.errors:
        first = next(found for found in report.diagnostics if found.severity == "error")
        problem = f"{old.name} at {commit[:12]} has a mistake on line {first.line}: {first.message}"
        if not config.steps:
            raise LelyError(problem)
        console.log(f"warning: {problem}; its other steps were compared")
    return config


def _compare(before: Config, now: Config, target: str, commit: str) -> Iterator[Removed]:
    if before.targets and target not in before.targets:
        return
    current = {step.name: step for step in now.steps}
    deployed = {step.name for step in before.steps if _runs(step, target)}
    added: dict[Hashable, list[str]] = {}
    for step in now.steps:
        if step.name not in deployed and _runs(step, target):
            added.setdefault(_shape(step), []).append(step.name)
    for step in before.steps:
        if not (step.uses and _runs(step, target)):
            continue
        uses, same = step.uses.text, current.get(step.name)
        if same is None and (twins := added.get(_shape(step))):
            yield Removed(step.name, uses, "renamed", commit, twins.pop(0))
        elif same is None:
            yield Removed(step.name, uses, "removed", commit)
        elif not _runs(same, target):
            yield Removed(step.name, uses, "untargeted", commit)
        elif same.uses and same.uses.text != uses:
            yield Removed(step.name, uses, "replaced", commit, same.uses.text)


def _runs(step: StepConfig, target: str) -> bool:
    return step.targets is None or target in step.targets


def _shape(step: StepConfig) -> Hashable:
    return step.uses and step.uses.text, step.options and _plain(step.options)


def _plain(node: Node) -> Hashable:
    if isinstance(node, Map):
        return frozenset((key, _plain(entry)) for key, entry in node.entries.items())
    return tuple(map(_plain, node.items)) if isinstance(node, Seq) else node.text
