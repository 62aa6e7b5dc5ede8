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


def test_a_log_or_a_copy_of_lelys_output_and_what_git_excludes_never_count(bundle):
    bundle.run("sh", "-c", "lelyc plan -t dev -o plan.lp > plan.txt")
    bundle.write(".git/info/exclude", "notes.py")
    bundle.write("notes.py", "x")
    for _ in range(2):
        assert "Done" in bundle.run("sh", "-c", "lely-exec apply plan.lp --yes | tee out.txt").out


@pytest.mark.parametrize("file", ["library/extra.py", "vendor/code.py"])
def test_files_inside_a_submodule_or_a_nested_clone_are_held(bundle, file):
    bundle.write("code.py", "one")
    bundle.commit()
    bundle.git("clone", "-q", bundle.root, bundle.home / "library")
    bundle.git("submodule", "add", "-q", bundle.home / "library", "library")
    bundle.commit()
    bundle.git("clone", "-q", bundle.home / "library", "vendor")
    bundle.plan()
    bundle.run("lely-exec", "verify", "plan.lp")
    bundle.write(file, "not reviewed")
    assert file in bundle.execute(code=2).err


@pytest.mark.parametrize(
    ("more", "file"),
    [
        ("include: ['secret/*.yml']", "secret/new.yml"),
        (
            "experimental: {scripts: {postdeploy: echo}}\n"
            "resources: {jobs: {j: {tasks: [{task_key: t, libraries: [{whl: ./secret/*.whl}]}]}}}",
            "secret/a.whl",
        ),
    ],
    ids=["include", "wheel"],
)
def test_an_ignored_file_that_the_bundle_would_read_is_held(bundle, more, file):
    bundle.edit("databricks.yml", "targets:", f"{more}\ntargets:")
    bundle.write("secret/a.whl", "reviewed")
    bundle.commit()
    bundle.plan()
    bundle.write(file, "{}")
    assert file in bundle.execute(code=2).err


@pytest.mark.parametrize(
    ("argv", "file"),
    [
        ("[bash, ops/go]", "ops/go"),
        ("[python, -m, ops.seed]", "ops/seed.py"),
        ("[python, ops/seed.py]", "ops/helper.py"),
        ("[sh, -c, 'cd . && ./ops/go --fast']", "ops/go"),
        ("[echo]", "ops/lib/util.py"),
    ],
)
def test_ignored_code_is_held_however_it_is_reached(repo, argv, file):
    repo.write(".gitignore", "ops/\n__pycache__/\n")
    repo.script("ops/go", "true")
    for name, text in {"seed": "import helper", "helper": "", "lib/util": ""}.items():
        repo.write(f"ops/{name}.py", text)
    repo.write(
        "mine.py",
        "import sys, lely.step\nsys.path.append('ops/lib')\nimport util\n"
        "class Mine(lely.step.Program): command = ['true']",
    )
    repo.config(
        f"steps: [{{name: m, uses: ./mine.py:Mine}}, {{uses: command, with: {{apply: {argv}}}}}]"
    )
    repo.commit()
    repo.plan()
    repo.script(file, "# edited")
    assert file in repo.execute(code=2).err


def test_switching_branches_during_a_run_stops_it_at_the_next_step(repo):
    repo.config("""
        steps:
          - {name: meanwhile, uses: command, with: {apply: [git, checkout, -q, wip]}}
          - {name: next, uses: command, with: {apply: [touch, ran]}}
    """)
    repo.commit()
    repo.git("checkout", "-q", "-b", "wip")
    repo.write("src/code.py", "two")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.plan()
    assert "these files differ: src/code.py" in repo.execute(code=2).err
    assert not (repo.root / "ran").exists()


def test_what_the_run_or_its_build_writes_does_not_refuse_a_second_run(bundle):
    bundle.write("version.txt", "0")
    bundle.edit(
        "databricks.yml",
        "targets:",
        "experimental: {scripts: {prebuild: 'echo $$$$ > version.txt'}}\ntargets:",
    )
    bundle.script("build.sh", "mkdir -p secret; echo $$ > secret/built.cfg")
    bundle.config("steps: [{uses: command, with: {apply: [./build.sh]}}, {uses: bundle}]")
    bundle.commit()
    for _ in range(2):
        assert "uncommitted" not in bundle.plan().out
        bundle.execute()
        bundle.execute("--from", "bundle")
    for file in ("secret/built.cfg", "version.txt"):
        bundle.write(file, "by hand")
        assert file in bundle.execute(code=2).err
