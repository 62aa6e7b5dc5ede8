import pytest

CONFIG = """
steps:
  - {name: base, uses: ./files.py:Files, with: {want: {a: one}}}
  - {name: look, uses: ./files.py:Lookup, with: {file: version}}
  - {name: uses-look, uses: ./files.py:Files, with: {want: {b: $<steps.look.value>}}}
  - {name: top, uses: ./files.py:Files, with: {want: {c: $<steps.base.id>}}}
"""


@pytest.fixture
def deployed(project):
    project.config(CONFIG)
    (project.world / "version").write_text("14")
    project.apply()
    (project.home / "ran.log").unlink()
    return project


def test_destroy_goes_up_the_list(deployed, snapshot):
    assert deployed.destroy().out == snapshot
    assert deployed.ran == ["destroy c", "destroy b", "destroy a"]


def test_a_step_whose_input_is_gone_is_skipped_with_the_reason(deployed):
    (deployed.world / "a").unlink()
    assert "it needs base.id, which is not there" in deployed.destroy().out


def test_only_says_which_step_it_would_strand(deployed):
    shown = deployed.run("lelyc", "plan", "-t", "dev", "--destroy", "--only", "base").out
    assert shown.count("WARNING") == shown.count("without base.id, which it takes") == 1


def test_from_names_where_to_start_going_up(deployed):
    deployed.destroy("--from", "uses-look")
    assert deployed.ran == ["destroy b", "destroy a"]


@pytest.mark.parametrize(("typed", "code"), [("yes\n", 2), ("DEV\n", 2), ("dev\n", 0)])
def test_at_a_terminal_the_answer_is_the_targets_name(deployed, typed, code):
    deployed.answer("lely", "destroy", "-t", "dev", typed=typed, code=code)
    assert bool(deployed.ran) == (code == 0)


def test_a_saved_destroy_plan_needs_both_the_word_and_the_target(deployed):
    deployed.plan("--destroy")
    deployed.execute(code=2)
    deployed.run("lely-exec", "destroy", "plan.lp", "--yes", code=2)
    deployed.run("lely-exec", "destroy", "plan.lp", "--yes", "-t", "prod", code=2)
    assert deployed.ran == []
    deployed.run("lely-exec", "destroy", "plan.lp", "--yes", "-t", "dev")
    assert len(deployed.ran) == 3


def test_an_apply_plan_destroys_nothing(deployed):
    deployed.plan()
    deployed.run("lely-exec", "destroy", "plan.lp", "--yes", "-t", "dev", code=2)
    assert deployed.ran == []


def test_a_destroy_is_refused_when_an_input_moved_or_more_would_go(deployed):
    (deployed.world / "c").unlink()
    deployed.plan("--destroy")
    destroy = ("lely-exec", "destroy", "plan.lp", "--yes", "-t", "dev")
    (deployed.world / "version").write_text("15")
    assert "look.value: reviewed as 14, now 15" in deployed.run(*destroy, code=2).err
    (deployed.world / "version").write_text("14")
    (deployed.world / "c").write_text("made since")
    assert "c: a new change" in deployed.run(*destroy, code=2).err
    assert deployed.ran == []


def test_a_broken_lookup_blocks_only_the_steps_that_take_from_it(deployed):
    (deployed.world / "version").unlink()
    status = deployed.run("lely", "status", "-t", "dev", "-f", "json", code=1).json
    assert [step["state"] for step in status["steps"]] == ["listed", "skipped", "failed", "listed"]
    assert "This leaves behind uses-look" in deployed.destroy(code=1).out
    assert deployed.ran == ["destroy c", "destroy a"]


def test_status_from_a_plan_lists_what_is_there_now(deployed, snapshot):
    deployed.plan()
    (deployed.world / "b").unlink()
    assert deployed.run("lely-exec", "status", "plan.lp").out == snapshot
    assert deployed.ran == []


def test_only_destroys_the_named_steps_with_what_they_take(deployed):
    assert 'did you mean "top"' in deployed.destroy("--only", "tpo", code=2).err
    deployed.plan("--only", "top", code=2)
    deployed.destroy("--only", "uses-look")
    deployed.plan("--destroy", "--only", "top")
    deployed.run("lely-exec", "destroy", "plan.lp", "--yes", "-t", "dev")
    assert deployed.ran == ["destroy b", "destroy c"]
