"""`show` and `ui`. They read one file, and run none of the project's code."""

from pathlib import Path

from lely.cli import boundary, gate
from lely.engine.own_files import MARK
from lely.errors import Refused
from lely.render.terminal import result_lines
from lely.system.console import Console, is_stdout
from lely_ir import codec
from lely_ir.plan import Plan
from lely_ir.result import Result
from lelyc.review.view import Review


def show(path: Path, format: str, *, github: bool = False, ci: bool = False) -> int:
    review = Review(format, github=github, ci=ci, forks="allow")

    def body(console: Console) -> int:
        saved = read(path)
        if isinstance(saved, Plan):
            review.show_plan(console, saved, saved=True)
            review.publish_plan(console, saved, saved=True)
            return 0
        if format == "json":
            console.data(codec.encode_result(saved))
        elif format == "md":
            review.show(console, saved)
        else:
            console.show(result_lines(saved, alone=True))
        review.publish(console, saved)
        return 0

    return boundary.run("plan", body, as_json=format == "json", view=review)


def ui(path: Path, output: Path | None, browser: bool | None) -> int:
    """`browser` is None to open the page only at a terminal."""

    def body(console: Console) -> int:
        from lelyc.review import page

        saved = read(path)
        file = output or path.with_suffix(".html")
        boundary.check_output(file, [path])
        if output is None and file.exists() and not _starts(file).startswith(MARK.encode()):
            raise Refused(f"{file} is not a page that lely made; name another file with -o")
        html = page.plan_page(saved) if isinstance(saved, Plan) else page.result_page(saved)
        console.write_text(file, html)
        if not is_stdout(file):
            console.log(f"Wrote {file}")
            if console.interactive if browser is None else browser:
                import webbrowser

                if not webbrowser.open(file.resolve().as_uri()):
                    console.log("There is no browser to open it in.")
        return 0

    return boundary.run("plan", body)


def read(path: Path) -> Plan | Result:
    if b'"lely-result"' not in _starts(path):
        return gate.read_plan(path)[0]
    try:
        return codec.decode_result(path.read_bytes())
    except codec.FormatError as error:
        raise Refused(f"cannot use {path}: {error}") from None


def _starts(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(64)
