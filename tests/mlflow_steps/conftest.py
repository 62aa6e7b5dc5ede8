import pytest

from mlflow_steps.workspace import serving


@pytest.fixture
def workspace(monkeypatch, tmp_path):
    with serving() as served:
        for name, value in served.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "no-profiles"))
        monkeypatch.delenv("DATABRICKS_CONFIG_PROFILE", raising=False)
        yield served


@pytest.fixture
def client(workspace):
    return pytest.importorskip("databricks.sdk").WorkspaceClient()


@pytest.fixture
def signed_in(simulated, workspace):
    """A project whose bundles are simulated, and whose SDK calls reach `workspace`."""
    simulated.env |= workspace.env
    return simulated
