import pytest

from harness import Ran
from lelyc.tables.commands import running
from lelyc.tables.commands.verbs import STEVIN


@pytest.fixture
def stevin(lab, monkeypatch, capsys):
    """Runs `lely stevin` in this process, in the lab's folder, so that the SDK loads once."""
    monkeypatch.chdir(lab.root)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(lab.root.parent))

    def run(*argv, code=0):
        try:
            ended = running.run(STEVIN.parse([str(word) for word in argv]))
        except SystemExit as exit:
            ended = exit.code
        ran = Ran(ended, *capsys.readouterr())
        assert "Traceback" not in ran.text, ran.text
        assert code is None or ran.code == code, ran.text
        return ran

    return run
