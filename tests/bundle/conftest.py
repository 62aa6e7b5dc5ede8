"""`shop` is a project with a bundle, once on the stand-in and once on a real Databricks CLI.

The real half runs when LELY_TEST_DATABRICKS names a binary, against DATABRICKS_HOST with the
credentials in the environment. Every name in it is its own, and it destroys what it made.
"""

import os
import shutil
import uuid
from urllib.parse import urlencode

import pytest
import yaml

from harness import Project, changes_of, posting
from lelyc import standin


class Shop(Project):
    def __init__(self, home, binary):
        super().__init__(home)
        self.is_real = binary is not None
        self.name = f"lely_test_{uuid.uuid4().hex[:12]}" if binary else "shop"
        self.catalog = os.environ.get("LELY_TEST_CATALOG", "main")
        self.standin = home / "standin"
        self.bundles = set()
        if binary:
            (self.standin / "bin").mkdir(parents=True)
            (self.standin / "bin/databricks").symlink_to(shutil.which(binary))
            kept = ("DATABRICKS_", "ARM_", "UV_", "PIP_", "SSL_")
            self.env |= {k: v for k, v in os.environ.items() if k.startswith(kept)}
            self.env["DATABRICKS_CLI_DISABLE_UPDATE_CHECK"] = "1"
        else:
            self.env |= standin.install(self.standin) | {"PATH": self.env["PATH"]}
        self.env["PATH"] = f"{self.standin / 'bin'}:{self.env['PATH']}"
        self.config("steps: [{name: app, uses: bundle}]")

    def bundle(self, folder=".", **config):
        name = self.name if folder == "." else f"{self.name}_{folder}"
        self.bundles.add(name)
        whole = {"bundle": {"name": name}, "targets": {"dev": {}}} | config
        self.write(f"{folder}/databricks.yml", yaml.safe_dump(whole))

    def job(self, **fields):
        # A notebook that is not there: the CLI's test server runs a task's code if it finds any.
        task = {"task_key": "t", "notebook_task": {"notebook_path": "/Shared/absent"}}
        return {"name": self.name, "tasks": [task]} | fields

    def schema(self, **fields):
        return {"catalog_name": self.catalog, "name": self.name} | fields

    def review(self, *flags, **kwargs):
        """Commits what there is, and saves a plan."""
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        return self.plan(*flags, **kwargs)

    def app(self, *flags, **kwargs):
        return changes_of(self.planned(*flags, **kwargs)["app"])

    def items(self, step=0):
        found = self.run("lely", "status", "-t", "dev", "-f", "json").json["steps"][step]
        return {item["key"]: item for item in found.get("items", ())}

    def get(self, route, **query):
        return self.run(
            "databricks", "api", "get", f"{route}?{urlencode(query)}", cwd=self.home
        ).json

    def post(self, route, **body):
        self.run("databricks", *posting(route, body, self.is_real), cwd=self.home)

    def settings(self, key, step=0):
        return self.get("/api/2.2/jobs/get", job_id=self.items(step)[key]["id"])["settings"]

    def files_in(self, path):
        user = self.run("databricks", "current-user", "me", "-o", "json", cwd=self.home).json
        folder = f"/Workspace/Users/{user['userName']}/.bundle/{self.name}/dev/{path}"
        listing = self.get("/api/2.0/workspace/list", path=folder)
        return sorted(one["path"].rpartition("/")[2] for one in listing.get("objects", ()))

    def clean_up(self):
        for name in self.bundles:
            bare = self.home / "bare" / name
            bare.mkdir(parents=True)
            text = yaml.safe_dump({"bundle": {"name": name}, "targets": {"dev": {}}})
            (bare / "databricks.yml").write_text(text)
            self.run(
                "databricks",
                "bundle",
                "destroy",
                "-t",
                "dev",
                "--auto-approve",
                "--force-lock",
                cwd=bare,
            )


@pytest.fixture(params=["stand-in", "real"])
def shop(request, tmp_path):
    binary = os.environ.get("LELY_TEST_DATABRICKS") if request.param == "real" else None
    if request.param == "real" and not binary:
        pytest.skip("LELY_TEST_DATABRICKS does not name a databricks binary")
    shop = Shop(tmp_path.resolve(), binary)
    # The lock is named after the origin, and tests that run side by side must not share one.
    shop.git("init", "-q", "-b", "main")
    shop.git("remote", "add", "origin", f"https://git.invalid/{shop.name}")
    yield shop
    if binary:
        shop.clean_up()


@pytest.fixture
def simulated_shop(tmp_path):
    """For what only the stand-in can show: its calls, and a second identity."""
    return Shop(tmp_path.resolve(), None)
