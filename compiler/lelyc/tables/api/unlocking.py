"""`force-unlock`."""

from lely.engine import locking
from lely.errors import LelyError
from lely.steps.tables.history import History
from lely.workspace.cli import NO_WORKSPACE
from lelyc.tables.api import site
from lelyc.tables.api.site import DEFAULTS, Options


def force_unlock(options: Options = DEFAULTS) -> list[str]:
    """Releases the lock of lely's runs and the history schema's, and says who held each."""
    with site.opened(site.load(options, specs=False), options) as at:
        desired, holders = at.desired, []
        lock = locking.workspace_lock(at.runtime)
        if lock and (lease := lock.holder()):
            lock.remove()
            holders.append(str(lease))
        if desired.history_schema:
            history = History(at.warehouse, desired.history_schema, desired.target)
            if held := history.force_unlock():
                holders.append(f"run {held['holder']}")
        elif at.runtime.connection.workspace is None:
            raise LelyError(NO_WORKSPACE)
        return holders
