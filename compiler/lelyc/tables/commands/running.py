"""Each command: it calls its function, prints the answer and picks the exit code."""

import dataclasses
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lely.cli import boundary
from lely.render.terminal import plan_lines
from lely.render.text import Line, count
from lely.secrets import vault
from lely.system import signals
from lely.system.console import STDOUT, Console, is_stdout
from lely_ir import codec
from lely_ir.plan import Plan
from lelyc.tables import api
from lelyc.tables.api import Exit, Options, migrating
from lelyc.tables.api.exits import Ending, read_plan
from lelyc.tables.commands import lines


def run(args: Namespace) -> int:
    names = (field.name for field in dataclasses.fields(Options))
    options = Options(**{n: v for n in names if (v := getattr(args, n, None)) is not None})
    if args.verb == "apply":
        return api.apply(
            args.plan,
            options,
            yes=args.yes,
            allow_destructive=args.allow_destructive,
            select=args.select,
            command_line=args.command_line,
        ).code

    def body(console: Console) -> int:
        try:
            return _VERBS[args.verb](args, dataclasses.replace(options, console=console), console)
        except api.Invalid as error:
            raise migrating.shown(console, error) from None

    ending = Ending()
    code = boundary.run("plan", body, view=ending)
    return ending.code if ending.result else code


def _answer(args: Namespace, console: Console, data: Any, shown: list[Line]) -> None:
    if args.json:
        console.data(vault.scrub(codec.pretty(data).decode()).encode())
    else:
        console.show(shown)


def _validate(args: Namespace, options: Options, console: Console) -> int:
    found = api.validate(args.paths, options)
    console.show(found.report.lines(), stderr=True)
    if found.report.errors:
        return Exit.FAILED
    console.show([[f"{count(found.specs, 'spec')} checked for {', '.join(found.targets)}."]])
    return Exit.DONE


def _saving(args: Namespace) -> dict[str, Any]:
    """With `-f md` or `-f html`, `-o` takes the rendering and no plan is saved."""
    if args.output and args.format in ("md", "html"):
        boundary.check_output(args.output, ())
        return {}
    return {"output": args.output, "runnable": args.format == "json"}


def _render(console: Console, plan: Plan, format: Any, output: Path | None, saved: bool) -> None:
    if output is None and format == "rich":
        console.show(plan_lines(plan, saved=saved))
        return
    text = api.show(plan, format, saved=saved)
    if format == "json":
        console.write_file(output or STDOUT, text.encode())
    else:
        console.write_text(output or STDOUT, text)


def _planned(args: Namespace, console: Console, plan: Plan) -> None:
    piped = is_stdout(args.output)
    if args.format in ("md", "html"):
        _render(console, plan, args.format, args.output, False)
    elif args.output and args.format == "json" and not piped:
        # Left to its suffix, the file could be binary.
        _render(console, plan, "json", args.output, True)
    elif not piped:
        _render(console, plan, args.format, None, bool(args.output))
    if args.output and not piped:
        console.log(f"Wrote {args.output}")


def _plan(args: Namespace, options: Options, console: Console) -> int:
    plan = api.plan(
        options, select=args.select, clone=args.clone, check_order=args.check_order, **_saving(args)
    )
    _planned(args, console, plan)
    return Exit.WAITING if migrating.is_waiting(plan) else Exit.DONE


def _drift(args: Namespace, options: Options, console: Console) -> int:
    found = api.drift(options, select=args.select, **_saving(args))
    _planned(args, console, found.plan)
    if found.waiting:
        return Exit.WAITING
    console.log(
        f"Drift in {count(len(found.objects), 'object')}." if found.objects else "No drift."
    )
    return Exit.DRIFTED if found.objects else Exit.DONE


def _show(args: Namespace, options: Options, console: Console) -> int:
    if args.output:
        boundary.check_output(args.output, [args.plan])
    _render(console, read_plan(args.plan), args.format, args.output, True)
    return Exit.DONE


def _ui(args: Namespace, options: Options, console: Console) -> int:
    plan = args.plan or api.plan(options, select=args.select)
    with api.ui(plan, args.port, saved=bool(args.plan)) as server:
        address = f"http://127.0.0.1:{server.server_port}/"
        console.show([[f"The plan is at {address} until you press Ctrl-C."]])
        if args.open and console.interactive:
            import webbrowser

            webbrowser.open(address)
        with suppress(signals.Stopped):
            server.serve_forever()
    return Exit.DONE


def _import(args: Namespace, options: Options, console: Console) -> int:
    done = api.import_schema(args.schema, options, output=args.output, format=args.format)
    console.show(lines.imported(done))
    return Exit.FAILED if done.failed else Exit.DONE


def _adopt(args: Namespace, options: Options, console: Console) -> int:
    found = api.adopt([*args.names, *args.select], options, dry_run=args.dry_run)
    console.show(lines.adopted(found, dry_run=args.dry_run, diff=args.diff))
    return Exit.FAILED if any(one.failed for one in found) else Exit.DONE


def _list(args: Namespace, options: Options, console: Console) -> int:
    found = api.list_objects(options, select=args.select)
    _answer(args, console, found, lines.listing(found))
    return Exit.DONE


def _access(args: Namespace, options: Options, console: Console) -> int:
    found = api.access(args.table, options)
    _answer(args, console, found, lines.access(found))
    return Exit.DONE


def _doctor(args: Namespace, options: Options, console: Console) -> int:
    found = api.doctor(options)
    _answer(args, console, found, lines.findings(found))
    return Exit.FAILED if any(one.verdict == "problem" for one in found) else Exit.DONE


def _verify(args: Namespace, options: Options, console: Console) -> int:
    chosen = {name: getattr(args, name) for name in ("principal", "slow", "undrop", "keep")}
    found = api.verify(args.schema, options, **chosen)
    _answer(args, console, found, lines.verification(found))
    return Exit.DONE if found.held else Exit.FAILED


def _force_unlock(args: Namespace, options: Options, console: Console) -> int:
    released = [f"Released the lock held by {holder}." for holder in api.force_unlock(options)]
    console.show([[said] for said in released or ["The lock is not held."]])
    return Exit.DONE


def _schema(args: Namespace, options: Options, console: Console) -> int:
    console.data(codec.pretty(api.schema(args.kind, options)))
    return Exit.DONE


def _version(args: Namespace, options: Options, console: Console) -> int:
    console.show([[f"lely stevin {api.version()}"]])
    return Exit.DONE


_VERBS: dict[str, Callable[[Namespace, Options, Console], int]] = {
    "validate": _validate,
    "plan": _plan,
    "drift": _drift,
    "show": _show,
    "ui": _ui,
    "import": _import,
    "adopt": _adopt,
    "list": _list,
    "access": _access,
    "doctor": _doctor,
    "verify": _verify,
    "force-unlock": _force_unlock,
    "schema": _schema,
    "version": _version,
}
