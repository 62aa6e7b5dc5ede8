"""The manual's worked example: deploy, train, look up, promote, serve."""

import sys

from mlflow_steps.manual import example
from mlflow_steps.workspace import MODEL


def test_each_deploy_serves_the_version_that_it_trained(signed_in, workspace):
    project = signed_in
    example("mlflow.md", "## From training to serving", project)
    project.write("training/train.py", "")
    # The simulated CLI runs no job, so this one in front of it does what the job would.
    front = project.script(
        "../front/databricks",
        f"""
        case " $* " in *" run "*)
            {sys.executable} -c "import urllib.request as r; r.urlopen('{workspace.host}/train')"
        esac
        exec {project.standin}/bin/databricks "$@"
        """,
    )
    project.env["PATH"] = f"{front.parent}:{project.env['PATH']}"

    project.apply()
    assert workspace.aliases[MODEL] == {"champion": 1}
    second = project.apply()

    assert "champion: 1 → 2" in second.text
    assert 'entity_version: "1" → "2"' in second.text
    assert workspace.aliases[MODEL] == {"champion": 2}
    assert "ran: serving, promote, training" in project.destroy().text
    assert workspace.aliases[MODEL] == {}
