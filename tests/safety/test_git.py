"""A plan file is for a clean checkout of the tree it was planned on."""

import hashlib
import shutil

import pytest


@pytest.fixture
def repo(project):
    project.config("steps: [{uses: command, with: {apply: [echo, ran]}}]")
    project.write("src/code.py", "one")
    project.write("docs/page.md", "one")
    project.commit()
    return project


@pytest.fixture
def bundle(simulated):
    simulated.config("steps: [{uses: bundle}]")
    simulated.write(
        "databricks.yml",
        """
        bundle: {name: shop}
        sync: {include: [secret/*.cfg], exclude: [scratch]}
        targets: {dev: {}}
        """,
    )
    simulated.write(".gitignore", "secret/\n*.log\n")
    simulated.commit()
    return simulated


def clone(project, *flags):
    project.git("clone", "-q", *flags, f"file://{project.root}", project.home / "clone")
    shutil.copy(project.root / "plan.lp", project.home / "clone")
    return project.home / "clone"


def test_an_uncommitted_change_is_refused_by_name_on_either_side(repo):
    repo.plan()
    repo.write("src/code.py", "two")
    assert "uncommitted changes: src/code.py" in repo.execute(code=2).err
    assert "cannot be run from a file" in repo.plan().out
    repo.git("checkout", "src")
    assert "made with uncommitted changes: src/code.py" in repo.execute(code=2).err


def test_another_commit_is_refused_by_name(repo):
    repo.plan()
    repo.write("docs/page.md", "two")
    repo.commit()
    assert "these files differ: docs/page.md." in repo.execute(code=2).err
    shallow = clone(repo, "--depth=1")
    assert "this clone lacks tree" in repo.execute(cwd=shallow, code=2).err


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_counts(repo, flag):
    repo.git("update-index", flag, "src/code.py")
    repo.plan()
    repo.execute()
    repo.write("src/code.py", "two")
    assert "src/code.py" in repo.execute(code=2).err


def test_a_sparse_checkout_is_another_checkout(repo):
    repo.plan()
    repo.git("sparse-checkout", "set", "src")
    assert "sparse, and lacks docs/page.md" in repo.execute(code=2).err


def test_a_squash_of_the_planned_tree_in_a_shallow_clone_elsewhere_applies(repo):
    repo.plan()
    repo.git("commit", "-q", "--amend", "-m", "squashed")
    repo.execute(cwd=clone(repo, "--depth=1"))


@pytest.mark.parametrize("name", ["plan.lp", "review/prod.json"])
def test_a_plan_committed_for_review_does_not_refuse_itself(repo, name):
    for _ in range(2):
        repo.run("lelyc", "plan", "-t", "dev", "-o", name)
        repo.commit()
        repo.run("lely-exec", "apply", name, "--yes", "-o", "result.json")


def test_a_plan_is_for_one_project_of_the_repository(repo):
    repo.write("other/lely.yml", (repo.root / "lely.yml").read_text())
    repo.commit()
    repo.plan()
    ran = repo.run("lely-exec", "apply", "../plan.lp", "--yes", cwd=repo.root / "other", code=2)
    assert 'the plan is for the project in "."' in ran.err


def test_submodules_must_be_there_and_unmoved(repo):
    repo.git("clone", "-q", repo.root, repo.home / "library")
    repo.git("submodule", "add", "-q", repo.home / "library", "library")
    repo.commit()
    repo.plan()
    repo.execute()
    assert "as they were for the plan: library" in repo.execute(cwd=clone(repo), code=2).err
    repo.git("-C", "library", "commit", "-q", "--allow-empty", "-m", "moved")
    assert "uncommitted changes: library" in repo.execute(code=2).err


def test_in_a_hook_lely_finds_the_repository_and_writes_nothing_to_it(repo):
    repo.write("sub/lely.yml", (repo.root / "lely.yml").read_text())
    repo.commit()
    (repo.root / "src/code.py").touch()

    def state():
        files = sorted(f for f in (repo.root / ".git").rglob("*") if f.is_file())
        return [(file, hashlib.sha256(file.read_bytes()).digest()) for file in files]

    before = state()
    hook = {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index"}
    assert "outside git" not in repo.plan("-c", "sub/lely.yml", env=hook).out
    repo.execute("-C", "sub", env=hook)
    assert state() == before


def test_git_failing_is_not_the_same_as_no_repository(repo):
    (repo.root / ".git/HEAD").write_text("broken")
    assert "git rev-parse failed" in repo.plan(code=1).err


def test_an_ignored_program_is_held_to_the_plan(repo):
    repo.write(".gitignore", "local.sh\n")
    repo.script("local.sh", "true")
    repo.config("steps: [{uses: command, with: {apply: [sh, local.sh]}}]")
    repo.commit()
    repo.plan()
    repo.script("local.sh", "echo other")
    assert "local.sh" in repo.execute(code=2).err


@pytest.mark.parametrize("file", ["src/new.py", "secret/new.cfg", "held.py"])
def test_untracked_files_that_a_bundle_would_upload_are_held(bundle, file):
    bundle.write("held.py", "reviewed")
    assert "Uploads files that are not in git: held.py" in bundle.plan().out
    bundle.write(file, "not reviewed")
    assert f"not as they were for the plan: {file}." in bundle.execute(code=2).err


def test_what_is_not_uploaded_and_lelys_own_outputs_never_count(bundle):
    bundle.plan()
    bundle.run("lelyc", "plan", "-t", "dev", "-o", "another.json")
    for file in ("run.log", "scratch/notes.txt", "secret/key.txt", "src/__pycache__/a.pyc"):
        bundle.write(file, "x")
    for _ in range(2):
        with (bundle.root / "output.txt").open("w") as output:
            bundle.execute("-o", "out.json", stdout=output)
