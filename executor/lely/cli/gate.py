"""Everything a plan file must pass before any of the project's code is loaded."""

import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from lely.cli import setup
from lely.cli.flags import SIGNERS_VARIABLE
from lely.engine.checkout import WorkTree
from lely.engine.session import Runtime
from lely.engine.watch import Watch, check_files
from lely.errors import Refused
from lely.render.words import place
from lely.system import files, signing
from lely.system.console import Console
from lely.system.git import Repository
from lely_ir import codec
from lely_ir.plan import Plan, Workspace
from lely_ir.project import YAML_NAME
from lely_ir.result import Result

_T = TypeVar("_T")


def read_plan(path: Path) -> tuple[Plan, bytes]:
    return _read(path, codec.decode_plan)


def read_saved(path: Path) -> Plan | Result:
    return _read(path, codec.decode_saved)[0]


def _read(path: Path, decode: Callable[[bytes], _T]) -> tuple[_T, bytes]:
    try:
        with path.open("rb") as file:
            data = file.read(codec.MAX_BYTES + 1)
        return decode(data), data
    except OSError as error:
        raise Refused(f"cannot read the plan {path}: {error.strerror}", cause="unusable") from None
    except codec.FormatError as error:
        raise Refused(f"cannot use {path}: {error}", cause="unusable") from None


def signers_files(args: Namespace) -> list[Path]:
    """A flag adds to what the runner demands, and cannot replace it."""
    named = (os.environ.get(SIGNERS_VARIABLE), args.signers)
    return [Path(file) for file in named if file]


def admit(args: Namespace, console: Console) -> tuple[Plan, Runtime]:
    plan, data = read_plan(args.plan)
    digest = codec.digest(plan)
    if args.expect is not None and args.expect.strip().lower() not in (digest, digest[7:]):
        raise Refused(f'this is not the expected plan: its digest is {digest}, not "{args.expect}"')
    for signers in signers_files(args):
        signer = signing.signer_of(data, signing.signature_of(args.plan), signers)
        console.log(f"The plan is signed by {signer}.")
    _check_verb(plan, args)
    root = find_root(plan, (args.project or Path()).resolve())
    tree = None
    if args.verb != "unlock":
        # A status may look at a checkout that has moved on, unless its code has to be trusted.
        if args.verb != "status" or args.expect or signers_files(args):
            tree = _check_checkout(plan, root, args, console)
        check_files(plan, root)
    runtime = setup.runtime_for(plan.project, root, console, args.profile, args.jobs)
    _check_workspace(plan.workspace, runtime)
    return plan, replace(runtime, watch=Watch(plan, root, tree))


def find_root(plan: Plan, start: Path) -> Path:
    """A plan holds no absolute path, so its project is found from where the command runs."""
    config = plan.project.config
    if not start.is_dir():
        raise Refused(f"there is no folder {start}")
    upwards = (start, *start.parents)
    if plan.checkout is None:
        holding = [folder for folder in upwards if (folder / config).is_file()]
        if not holding:
            raise Refused(
                f"the plan's {config} is not here or above; run in the project, or pass -C"
            )
        wanted = plan.project.files.get(config)
        return next((f for f in holding if files.digest(f / config) == wanted), holding[0])
    repo = Repository.around(start)
    if repo is None:
        raise Refused(
            "the plan was made in a git checkout, and this is none; run in one, or pass -C"
        )
    root = (repo.top / plan.checkout.project).resolve()
    nearest = next((f for f in upwards if f == root or (f / YAML_NAME).is_file()), root)
    if nearest != root or not root.is_relative_to(repo.top):
        raise Refused(
            f'the plan is for the project in "{plan.checkout.project}" of the repository, '
            f"not the one in {nearest}; run it there, or pass -C"
        )
    return root


def _check_verb(plan: Plan, args: Namespace) -> None:
    target = plan.project.target
    if args.verb == "apply" and plan.kind == "destroy":
        raise Refused(f"this plan destroys; only `destroy {args.plan} -t {target}` runs it")
    if args.verb == "destroy" and plan.kind == "apply":
        raise Refused("this is not a destroy plan; make one with `lelyc plan --destroy`")
    if args.verb == "destroy" and args.target is None:
        raise Refused(f"to destroy, name the target as well: -t {target}")
    if args.target not in (None, target):
        raise Refused(f'the plan is for target "{target}", not "{args.target}"')


def _check_checkout(plan: Plan, root: Path, args: Namespace, console: Console) -> WorkTree | None:
    tree = setup.work_tree(root, console, (args.plan, signing.signature_of(args.plan), args.output))
    if plan.checkout and tree:
        steps = plan.project.steps
        names = [step.name for step in steps]
        first = names.index(args.start) if args.start in names else 0
        tree.hold_to(plan.checkout, steps[first:] if plan.kind == "apply" else ())
    return tree


def _check_workspace(planned: Workspace | None, runtime: Runtime) -> None:
    """Offline, so that a wrong workspace is never contacted."""
    signin = runtime.connection.signin
    if signin.host != (planned.host if planned else None):
        then = planned.host if planned else place(None)
        raise Refused(
            f"the plan was made for {then}, and this run has {signin.host or place(None)}"
        )
    if planned and planned.id and signin.workspace_id not in (None, planned.id):
        raise Refused(
            f"the plan was made for workspace {planned.id}, and this run has {signin.workspace_id}"
        )
