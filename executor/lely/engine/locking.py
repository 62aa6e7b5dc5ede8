"""Which lock a run takes."""

import hashlib
import os
import re
from contextlib import AbstractContextManager

from lely.engine.session import Runtime
from lely.system.git import Repository
from lely.workspace.lease import WorkspaceLock, local_lock, new_lease


def held(runtime: Runtime) -> AbstractContextManager[None]:
    workspace = runtime.connection.workspace
    lease = new_lease(workspace.user if workspace else None)
    if lock := workspace_lock(runtime):
        return lock.held(lease)
    if workspace:
        runtime.reporter.log(
            "With no Databricks CLI or SDK here, the lock is for this machine only."
        )
    return local_lock(runtime.root, runtime.project.target, lease)


def workspace_lock(runtime: Runtime) -> WorkspaceLock | None:
    workspace, project = runtime.connection.workspace, runtime.project
    if workspace is None or workspace.user is None:
        return None
    folder = project.lock or f"/Workspace/Users/{workspace.user}/.lely"
    return WorkspaceLock(runtime.connection, f"{folder}/{_name(runtime)}.{project.target}.lock")


def _name(runtime: Runtime) -> str:
    """The same in every checkout. Projects that cannot be told apart share a lock."""
    repo = Repository.around(runtime.root)
    name = (repo and repo.name()) or "project"
    inside = runtime.root.relative_to(repo.top).as_posix() if repo else "."
    suffix = "" if inside == "." else "-" + hashlib.sha256(os.fsencode(inside)).hexdigest()[:8]
    return re.sub(r"[^\w-]", "_", name) + suffix
