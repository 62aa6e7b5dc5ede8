"""The command line: flags, the call log, signing in, and the one error boundary."""

import csv
import json
import os
import re
import signal
import sys
from pathlib import Path

from lelyc.standin import CALL_LOG, VERSION, auth
from lelyc.standin.console import Failure, NotSimulated, say, show
from lelyc.standin.tree import Object
from lelyc.standin.workspace import Workspace

_SHORT = {"-t": "--target", "-p": "--profile", "-o": "--output", "-v": "--version"}
_WITH_VALUE = ("--target", "--profile", "--output", "--var", "--plan", "--json")
# Command -> how many arguments it takes, and its own flags.
_COMMANDS = {
    "auth describe": (0, ""),
    "current-user me": (0, ""),
    "workspace get-status": (1, ""),
    "api get": (1, "--json"),
    "api post": (1, "--json"),
    "bundle summary": (0, "--var --force-pull"),
    "bundle plan": (0, "--var"),
    "bundle deploy": (0, "--var --plan --auto-approve --force --force-lock"),
    "bundle destroy": (0, "--var --auto-approve --force-lock"),
    "bundle run": (1, "--var --no-wait"),
}
_JSON_ONLY = ("auth describe", "workspace get-status", "bundle summary", "bundle plan")


def main(folder: str, user: str) -> int:
    # Like the real CLI, an interrupted call cleans nothing up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _log(Path(folder), {"args": sys.argv[1:], "cwd": os.getcwd()})
    try:
        _dispatch(Path(folder), os.environ.get("LELY_STANDIN_USER") or user, sys.argv[1:])
    except (Failure, OSError) as error:
        say(f"Error: {error}")
        return 1
    except (AttributeError, LookupError, StopIteration, TypeError, ValueError) as error:
        # The real CLI checks its input against the API's schema, which the stand-in lacks.
        say(f"Error: {NotSimulated('input of this shape')} ({error!r})")
        return 1
    return 0


def _log(folder: Path, record: Object) -> None:
    # One unbuffered append, so that concurrent calls cannot interleave within a line.
    with (folder / CALL_LOG).open("ab", buffering=0) as log:
        log.write(json.dumps(record | {"pid": os.getpid()}).encode() + b"\n")


def _parse(argv: list[str]) -> tuple[list[str], dict[str, str], list[str], list[str]]:
    """The words, the flags, the --var assignments, and whatever follows `--`."""
    words: list[str] = []
    flags: dict[str, str] = {}
    variables: list[str] = []
    rest = iter(argv)
    for arg in rest:
        if arg == "--":
            break
        if not arg.startswith("-"):
            words.append(arg)
            continue
        name, equals, value = arg.partition("=")
        name = _SHORT.get(name, name)
        if name not in _WITH_VALUE:
            value = "" if value == "false" else "true"
        elif not equals:
            if (following := next(rest, None)) is None:
                raise Failure(f"flag needs an argument: {name}")
            value = following
        flags[name] = value
        if name == "--var":
            variables += _record(value)
    return words, flags, variables, list(rest)


def _record(text: str) -> list[str]:
    """One CSV record. Unlike Python's reader, the CLI's refuses a quote in an unquoted field."""
    field = r'(?:"(?:[^"]|"")*"|[^",\n]*)'
    if not re.match(rf"{field}(?:,{field})*(?:\n|\Z)", text):
        raise Failure(f'invalid argument {json.dumps(text)} for "--var" flag: parse error')
    return next(csv.reader(text.splitlines(keepends=True)), [])


def _find_bundle() -> Path | None:
    if named := os.environ.get("DATABRICKS_BUNDLE_ROOT"):
        return Path(named).resolve()
    here, names = Path.cwd(), ("databricks.yml", "databricks.yaml")
    return next((f for f in (here, *here.parents) if any((f / n).exists() for n in names)), None)


def _dispatch(folder: Path, user: str, argv: list[str]) -> None:
    words, flags, variables, extra = _parse(argv)
    if flags.get("--version") and not words:
        print(f"Databricks CLI v{VERSION}")
        return
    command, args = " ".join(words[:2]), words[2:]
    if command == "bundle run":
        args, extra = args[:1], args[1:] + extra
    count, own = _COMMANDS.get(command, (-1, ""))
    if len(args) != count or (extra and command != "bundle run"):
        raise NotSimulated(" ".join(["databricks", *words]))
    for flag in sorted(flags.keys() - {"--target", "--profile", "--output", *own.split()}):
        raise NotSimulated(f"{command} {flag}")
    as_json = flags.get("--output") == "json"
    if command in _JSON_ONLY and not as_json:
        raise NotSimulated(f"{command} without -o json")

    profile, target = flags.get("--profile"), flags.get("--target")
    ignores_bundle = words[0] == "api" or (words[0] != "bundle" and profile and not target)
    root = None if ignores_bundle else _find_bundle()
    loaded = None
    if root:
        # Imported here, like the commands below: a call pays only for what it uses.
        from lelyc.standin import config

        loaded = config.load(root, target)
    elif words[0] == "bundle":
        raise Failure("Unable to locate the bundle root: databricks.yml not found.")

    if command == "auth describe":
        _describe(folder, user, profile, loaded[0]["workspace"] if loaded else None)
        return
    login = auth.resolve(profile, loaded[0]["workspace"] if loaded else None)
    if not login.auth_type:
        raise Failure("default auth: cannot configure default credentials")
    _log(folder, {"host": login.host})
    workspace = Workspace(folder / "workspace", login.host, user)

    if command == "current-user me":
        show(auth.identity(user))
    elif command == "workspace get-status":
        show(workspace.status(args[0]))
    elif words[0] == "api":
        from lelyc.standin import api

        show(api.call(workspace, words[1], args[0], flags.get("--json")))
    elif root and loaded:
        from lelyc.standin import commands, run
        from lelyc.standin.bundle import Bundle

        if login.profile and (profile or os.environ.get("DATABRICKS_CONFIG_PROFILE")):
            loaded[0]["workspace"]["profile"] = login.profile
        bundle = Bundle(root, loaded, workspace, variables)
        on = {flag for flag, value in flags.items() if value}
        forced = {"approved": "--auto-approve" in on, "force_lock": "--force-lock" in on}
        match words[1]:
            case "summary":
                commands.summary(bundle, force_pull="--force-pull" in on)
            case "plan":
                commands.show_plan(bundle)
            case "deploy":
                commands.deploy(bundle, flags.get("--plan"), force="--force" in on, **forced)
            case "destroy":
                commands.destroy(bundle, **forced)
            case "run":
                run.run(bundle, args[0], extra, as_json=as_json, wait="--no-wait" not in on)


def _describe(folder: Path, user: str, profile: str | None, bundle: Object | None) -> None:
    """Exits 0 even when there is no way to sign in."""
    try:
        login = auth.resolve(profile, bundle)
    except NotSimulated:
        raise
    except Failure as error:
        if bundle is not None:
            say(f"Error: {error}")
        login = auth.Login("", profile, None)
    details = {"host": login.host, "auth_type": login.auth_type or "", "configuration": {}}
    if login.auth_type:
        _log(folder, {"host": login.host})
        show({"status": "success", "username": user, "details": details})
    else:
        show({"status": "error", "error": {}, "details": details})
