"""Turns whatever a plugin's code raises into an error that names its own file and line."""

import os
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lely.errors import LelyError
from lely.system.signals import Stopped

#: The extra that brings each package.
_EXTRAS = {"databricks": "sdk", "mlflow": "mlflow", "psycopg": "lakebase", "results": "lakebase"}


def not_installed(module: str) -> str:
    extra = _EXTRAS.get(module.partition(".")[0])
    way = f"; install lely with its `{extra}` extra" if extra else ""
    return f"it needs the Python module {module}, which is not installed{way}"


@contextmanager
def guarded(root: Path, doing: str | None = None) -> Iterator[None]:
    folder = os.getcwd()
    try:
        yield
    except (LelyError, Stopped):
        raise
    except BaseException as error:  # SystemExit too: a plugin cannot end lely
        message = _describe(error, root)
        raise LelyError(f"{doing}: {message}" if doing else message) from error
    finally:
        # The command's relative paths start where it was run, wherever a plugin has moved to.
        with suppress(OSError):
            os.chdir(folder)


def _describe(error: BaseException, root: Path) -> str:
    # Imported here: only a failure needs it.
    import traceback

    places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SystemExit):
        text = f"it called sys.exit({error.code!r})"
    elif isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        text = not_installed(error.name)
    elif isinstance(error, SyntaxError):
        text = f"SyntaxError: {error.msg}"
        places.append((error.filename or "", error.lineno))
    else:
        text = "".join(traceback.format_exception_only(error)).strip()
    ours = (str(Path(__file__).parent), "<")
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    theirs = [place for place in places if not place[0].startswith(ours)]
    # The last line of the project's own, or else where an installed plugin was entered.
    own = [place for place in theirs if not place[0].startswith(libraries)]
    packaged = [place for place in theirs if place[0].startswith(libraries[1])]
    for file, line in own[-1:] or packaged[:1]:
        path = Path(file)
        shown = path.relative_to(root) if path.is_relative_to(root) else path
        return f"{shown}:{line}: {text}"
    return text
