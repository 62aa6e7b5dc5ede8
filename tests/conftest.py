import pytest

from harness import Project
from lely.secrets import vault
from lelyc import standin


@pytest.fixture
def project(tmp_path):
    """A project with no workspace."""
    return Project(tmp_path.resolve())


@pytest.fixture
def simulated(project):
    """A project signed in to a stand-in workspace."""
    project.standin = project.home / "standin"
    env = standin.install(project.standin)
    project.env |= env | {"PATH": f"{project.standin / 'bin'}:{project.env['PATH']}"}
    return project


@pytest.fixture(autouse=True)
def no_secrets_from_other_tests():
    vault.clear()
