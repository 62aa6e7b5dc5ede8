"""Joins a compiled project to this process: its secrets, its workspace and its checkout."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from lely.engine.checkout import WorkTree
from lely.engine.session import DEFAULT_JOBS, Runtime
from lely.errors import LelyError, Refused
from lely.secrets import TOKEN_VARIABLES, vault
from lely.system.console import Console
from lely.system.git import Repository
from lely.workspace.connection import Connection
from lely.workspace.signin import sign_in
from lely_ir.project import Constant, EnvRef, Project, leaves


def runtime_for(
    project: Project, root: Path, console: Console, profile: str | None, jobs: int | None
) -> Runtime:
    if profile == "":
        raise Refused("--profile is empty")
    if jobs is not None and jobs < 1:
        raise Refused("--jobs must be 1 or more")
    signin = sign_in(os.environ, profile, project.host)
    guard_secrets(project)
    # The SDK, and a program that a step starts by itself, read the process's environment.
    for name in os.environ.keys() - signin.env.keys():
        del os.environ[name]
    os.environ.update(signin.env)
    return Runtime(project, root, Connection(signin), console, jobs or DEFAULT_JOBS)


def work_tree(root: Path, console: Console, own: Iterable[Path | None]) -> WorkTree | None:
    repo = Repository.around(root)
    return WorkTree(repo, root, filter(None, own), console.own_files()) if repo else None


def guard_secrets(project: Project) -> None:
    """Learns every secret the project names, before any step can print the environment."""
    found = [leaf for s in project.steps for e in s.options.values() for _, leaf in leaves(e, "")]
    written = [leaf.value for leaf in found if isinstance(leaf, Constant)]
    public = msgspec.json.encode([project.target, project.vars, written]).decode()
    tokens = {os.environ.get(name) for name in TOKEN_VARIABLES}
    named = (leaf.name for leaf in found if isinstance(leaf, EnvRef))
    for name in dict.fromkeys((*named, *project.secrets)):
        text = os.environ.get(name, "")
        for var, given in project.overrides.items():
            if len(text) >= 8 and text in given:
                raise LelyError(f"--var {var} holds the secret ${name}, and a plan shows variables")
        # A password of "postgres" beside `psql -U postgres` is already there for all to read.
        if text in public and text not in tokens:
            vault.allow(text)
        else:
            vault.add(text)
    if vault.holds(public):
        raise LelyError(
            "the config or a --var holds a token, which a plan would then show; "
            "take it from the environment with $<env.NAME>"
        )
