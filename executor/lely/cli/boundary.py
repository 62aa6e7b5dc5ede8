"""Where every command starts and ends: errors become messages, results and exit codes here."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from lely.errors import LelyError, Refused
from lely.render import words
from lely.render.terminal import plan_lines, result_lines
from lely.render.text import valid
from lely.secrets import TOKEN_VARIABLES, vault
from lely.system import files, signals
from lely.system.console import Console, is_stdout
from lely_ir import codec
from lely_ir.plan import Plan
from lely_ir.result import Command, Result

EXIT_CODES = {"done": 0, "failed": 1, "refused": 2}
_UNFINISHED = "the run began and has not ended: it is still going, or it was killed"
_SOURCES = (".yml", ".yaml", ".toml", ".py", ".sh", ".sql")


class Reported(LelyError):
    """An error that the command has already shown in its own way."""


class View:
    """Where a command's result goes: the terminal, unless the compiler hands in more."""

    def admit(self, console: Console) -> bool:
        """False ends the command, with exit code 0, before it has loaded anything."""
        return True

    def show_plan(self, console: Console, plan: Plan, *, saved: bool) -> None:
        console.show(plan_lines(plan, saved=saved))

    def show(self, console: Console, result: Result) -> None:
        if result.steps:
            console.show(result_lines(result))

    def publish(self, console: Console, result: Result) -> None:
        """Called last, with the result written. It must not raise."""


def run(
    kind: Command,
    body: Callable[[Console], Result | int],
    *,
    as_json: bool = False,
    output: Path | None = None,
    inputs: Iterable[Path | None] = (),
    view: View | None = None,
) -> int:
    """Runs a command. `output` is where its result goes, and may be none of its `inputs`."""
    vault.add_tokens(os.environ.get(name) for name in TOKEN_VARIABLES)
    view = view or View()
    result_file = None
    shown = False
    with Console() as console, signals.handled():
        try:
            if output:
                check_output(output, inputs)
                if not is_stdout(output) and (output.is_file() or not output.exists()):
                    # If this run is killed, an earlier run's result must not pass for its own.
                    files.write(output, codec.encode_result(Result(kind, "failed", _UNFINISHED)))
                result_file = output
            result = body(console) if view.admit(console) else 0
            signals.state.shielded = True
        except (Exception, signals.Stopped) as error:
            signals.state.shielded = True
            result = Result(kind, "failed", valid(_message(error)))
            if isinstance(error, Refused):
                result = replace(result, outcome="refused", cause=error.cause)
            shown = isinstance(error, Reported)
        if isinstance(result, int):
            console.end_with(result)
            return result
        if as_json:
            console.data(codec.encode_result(result))
        else:
            view.show(console, result)
        if result.message and result.outcome != "done" and not shown:
            console.error("refused" if result.outcome == "refused" else "error", result.message)
        if result.resume:
            console.log(words.TO_FINISH + result.resume)
        code = EXIT_CODES[result.outcome]
        try:
            if result_file:
                console.write_file(result_file, codec.encode_result(result))
        except LelyError as error:
            console.error("error", str(error))
            code = code or 1
        view.publish(console, result)
        console.end_with(code)
        return code


def check_output(output: Path, inputs: Iterable[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    if output.resolve() in taken or (output.suffix in _SOURCES and output.exists()):
        raise Refused(f"-o {output} would overwrite a file that is not an output; choose another")


def _message(error: BaseException) -> str:
    if isinstance(error, LelyError | signals.Stopped):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    import traceback

    return "a fault in lely; please report it\n" + "".join(traceback.format_exception(error))
