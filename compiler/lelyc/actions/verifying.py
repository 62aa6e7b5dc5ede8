"""`verify`: a digest shows that a plan is whole; this shows that it came from this checkout."""

from argparse import Namespace
from pathlib import Path

from lely.cli import boundary, gate, setup
from lely.engine.watch import check_files
from lely.errors import Refused
from lely.render.text import Style
from lely.suggest import listed
from lely.system import signing
from lely.system.console import Console
from lely_ir import codec
from lely_ir.base import same
from lely_ir.project import TOML_NAME, YAML_NAME, Project
from lely_ir.result import Result
from lelyc import loading
from lelyc.check.project import Compiler


def verify(args: Namespace) -> int:
    path, config, as_json = args.plan, args.config, args.format == "json"

    def body(console: Console) -> Result | int:
        plan, _ = gate.read_plan(path)
        planned = plan.project
        if not config and planned.config not in (YAML_NAME, TOML_NAME):
            raise Refused(
                f"the plan was made from {planned.config}. If that is a lely config, name it with "
                "-c. A plan of a step on its own is checked by planning again and comparing digests"
            )
        if config:
            file = loading.config_path(config)
        else:
            root = gate.find_root(plan, Path.cwd())
            # The checkout's own config is the judge, not a file that the plan names.
            file = loading.config_path(root)
        tree = setup.work_tree(file.parent, console, (path, signing.signature_of(path)))
        if bool(tree) != bool(plan.checkout):
            raise Refused("one of the plan and this project is in git, and the other is not")
        check_files(plan, file.parent)
        compiled = loading.compiled(console, Compiler(file, planned.overrides), planned.target)
        if found := _differences(planned, compiled):
            raise Refused(
                f"this checkout does not compile to the plan; they differ in {listed(found)}"
            )
        if tree and plan.checkout:
            if tree.project != plan.checkout.project:
                raise Refused(f'the plan is for the project in "{plan.checkout.project}"')
            tree.hold_to(plan.checkout, planned.steps if plan.kind == "apply" else ())
        digest = codec.digest(plan)
        if as_json:
            return Result("verify", "done", None, planned.target, plan.workspace, digest)
        console.show([[(Style.GOOD, f"✓ {path} is what this checkout compiles to")], [digest]])
        return 0

    return boundary.run("verify", body, as_json=as_json)


def _differences(planned: Project, compiled: Project) -> list[str]:
    fields = (name for name in Project.__struct_fields__ if name != "steps")
    found = [name for name in fields if not same(getattr(planned, name), getattr(compiled, name))]
    if [step.name for step in planned.steps] != [step.name for step in compiled.steps]:
        return [*found, "the list of steps"]
    for then, now in zip(planned.steps, compiled.steps, strict=True):
        parts = (n for n in then.__struct_fields__ if not same(getattr(then, n), getattr(now, n)))
        found += [f'the {part} of step "{then.name}"' for part in parts]
    return found
