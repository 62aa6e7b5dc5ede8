import pytest

from lely.model import Linked
from lely.steps.bundle.run import BundleRun
from lely.steps.bundle.step import Bundle
from lely.steps.command import Command
from lely.testing import check_destroy, check_no_state, check_only_its_own, check_overview, context
from lely.workspace.cli import DatabricksCli
from lely.workspace.signin import sign_in
from lelyc import standin


@pytest.fixture
def ctx(simulated):
    for name in ("one", "two"):
        simulated.write(
            f"{name}/databricks.yml",
            f"bundle: {{name: {name}}}\ntargets: {{dev: {{}}}}\nresources: {{jobs: {{j: {{}}}}}}",
        )
    cli = DatabricksCli(sign_in(simulated.env, None, None))
    given = {"root": simulated.root, "env": simulated.env, "host": standin.HOST, "databricks": cli}
    return lambda options: context(options, **given)


def test_bundle(ctx):
    one, two = ctx(Bundle.Options("one")), ctx(Bundle.Options("two"))
    assert check_no_state(Bundle, one)["resources.jobs.j.id"]
    assert check_overview(Bundle, one).items[0].deployed
    check_only_its_own(Bundle, one, two)
    assert [change.key for change in check_destroy(Bundle, two).changes] == ["jobs.j", "files"]


def test_bundle_run(ctx, simulated):
    options = Bundle.Options("one")
    bundle = Linked("app", "bundle", options, check_no_state(Bundle, ctx(options)))
    assert check_no_state(BundleRun, ctx(BundleRun.Options(bundle, "j"))) == {}
    assert standin.calls(simulated.standin)[-1].args[:2] == ("bundle", "run")


def test_command(ctx, simulated):
    simulated.script(
        "plan.sh",
        """[ -e "$1" ] && echo '{"outputs": {"n": "1"}}' """
        """|| echo '{"changes": [{"key": "f", "action": "create"}]}'""",
    )
    simulated.script("apply.sh", 'touch "$1"; echo n=1 > "$LELY_OUTPUTS"')
    one, two = (
        ctx(Command.Options(("./apply.sh", name), ("./plan.sh", name), ("rm", name), ("n",)))
        for name in ("first", "second")
    )
    assert check_no_state(Command, one) == {"n": "1"}
    check_only_its_own(Command, one, two)
    assert check_destroy(Command, two).destructive
