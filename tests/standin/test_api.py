import base64
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def folder(cli):
    path = f"/Workspace/Users/{cli.json('current-user', 'me')['userName']}/{cli.name}"
    assert cli.post("/api/2.0/workspace/mkdirs", path=path).returncode == 0
    yield path
    cli.post("/api/2.0/workspace/delete", path=path, recursive=True)


def test_of_several_imports_that_do_not_overwrite_exactly_one_wins(cli, folder):
    with ThreadPoolExecutor() as pool:
        tries = list(pool.map(lambda n: cli.put_file(f"{folder}/a b", n, overwrite=False), "0123"))

    content = cli.get("/api/2.0/workspace/export", path=f"{folder}/a b")["content"]
    assert tries.pop(int(base64.b64decode(content))).returncode == 0
    assert all(done.returncode == 1 and "already exists" in done.stderr for done in tries)


def test_an_import_needs_its_parent_folder(cli, folder):
    assert "does not exist" in cli.put_file(f"{folder}/missing/file", "").stderr


def test_a_missing_path_is_an_error_on_stderr(cli, folder, tmp_path):
    path = f"{folder}/file"
    cli.put_file(path, "")
    assert cli.json("workspace", "get-status", path)["object_type"] == "FILE"
    (tmp_path / "body.json").write_text(f'{{"path": "{path}"}}')

    cli.ok("api", "post", "/api/2.0/workspace/delete", "--json", f"@{tmp_path}/body.json")

    error = cli.error("api", "get", f"/api/2.0/workspace/get-status?path={path}")
    assert error == f"Error: Path ({path}) doesn't exist.\n"
