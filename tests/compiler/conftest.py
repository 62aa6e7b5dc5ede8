import pytest

from lely.render.text import paint
from lelyc.check.project import Compiler
from lelyc.config.files import find


@pytest.fixture
def offline(project, monkeypatch):
    """A project whose config is compiled in this process."""
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("WORLD", str(project.world))

    def compiler(**overrides):
        return Compiler(find(project.root), overrides)

    def mistakes(target=None):
        checking = compiler()
        checking.check(target)
        return paint(checking.report.lines())

    def compiled(target="dev", **overrides):
        compiling = compiler(**overrides)
        result = compiling.compile(target)
        assert not compiling.report.errors, paint(compiling.report.lines())
        return result

    project.mistakes, project.compiled = mistakes, compiled
    return project
