"""Which addresses may become links."""

from urllib.parse import quote

from lely.secrets import vault
from lely_ir.plan import Workspace


def on_workspace(url: object, workspace: Workspace | None) -> str | None:
    """An https address on the run's workspace, quoted so that it cannot end its own link."""
    if not (isinstance(url, str) and workspace and workspace.host.startswith("https://")):
        return None
    if url.startswith(tuple(workspace.host + after for after in "/?#")) and not vault.holds(url):
        return quoted(url)
    return None


def quoted(url: str) -> str:
    return quote(url, safe=":/?#&=%+,;", errors="replace")
