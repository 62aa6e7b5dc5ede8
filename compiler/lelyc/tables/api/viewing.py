"""`show` and `ui`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from lely.errors import LelyError
from lely.render.terminal import plan_lines
from lely.render.text import paint
from lely_ir import codec
from lely_ir.plan import Plan
from lelyc.tables.api.exits import read_plan

if TYPE_CHECKING:
    from http.server import HTTPServer

Format: TypeAlias = Literal["rich", "md", "json", "html"]


def show(plan: Plan | Path, format: Format = "rich", *, saved: bool = True) -> str:
    """The plan as text. `saved` is false for one that no file holds, and so has no digest."""
    made = read_plan(plan) if isinstance(plan, Path) else plan
    if format == "json":
        return codec.encode_plan(made, as_json=True).decode()
    if format == "rich":
        return paint(plan_lines(made, saved=saved))
    from lelyc.review import markdown, page

    return (markdown.plan_markdown if format == "md" else page.plan_page)(made, saved=saved)


def ui(plan: Plan | Path, port: int = 0, *, saved: bool = True) -> "HTTPServer":
    """A server for the plan's page, bound to loopback. Call its `serve_forever`."""
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    page = show(plan, "html", saved=saved).encode()

    class Page(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Another site can point its own name at loopback, and would then read the plan.
            host = self.headers.get("Host", "").partition(":")[0]
            if host not in ("127.0.0.1", "localhost") or self.path.partition("?")[0] != "/":
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(page)

        def log_message(self, format: str, *args: object) -> None:
            pass

    try:
        return ThreadingHTTPServer(("127.0.0.1", port), Page)
    except (OSError, OverflowError) as error:
        raise LelyError(f"cannot serve on port {port}: {error}") from None
