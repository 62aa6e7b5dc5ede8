"""One apply or destroy at a time per project and target."""

import base64
import threading
import time

import pytest

from harness import wait_for
from lely.errors import LelyError, Refused
from lely.system import signals
from lely.workspace import lease
from lely.workspace.lease import Lease, WorkspaceLock, new_lease

HOLD = """
echo in >> "$WORLD/entered"
while [ ! -e "$WORLD/go" ]; do sleep 0.05; done
"""
APPLY = ("lely-exec", "apply", "plan.lp", "--yes")


def holding(project, top=""):
    project.script("hold.sh", HOLD)
    project.config(top + "steps: [{uses: command, with: {apply: [./hold.sh]}}]")
    project.plan()


@pytest.mark.parametrize("where", ["project", "simulated"])
def test_of_twenty_applies_one_runs_and_the_rest_are_told_who(request, where):
    project = request.getfixturevalue(where)
    holding(project)
    racers = [project.start(*APPLY) for _ in range(20)]
    wait_for(lambda: sum(racer.poll() is None for racer in racers) <= 1, 170)
    (project.world / "go").touch()
    results = [project.finish(racer, None) for racer in racers]
    assert sorted(ran.code for ran in results) == [0] + [2] * 19
    assert all("holds the lock" in ran.err for ran in results if ran.code)
    assert (project.world / "entered").read_text() == "in\n"
    project.execute()


def test_a_shared_lock_holds_across_identities_but_not_targets_and_unlock_frees_it(simulated):
    holding(simulated, "lock: /Workspace/Shared/lely\n")
    process = simulated.start(*APPLY)
    wait_for((simulated.world / "entered").exists)
    process.kill()
    (simulated.world / "go").touch()
    simulated.finish(process, -9)

    sam = {"LELY_STANDIN_USER": "sam@example.com"}
    assert "holds the lock: jane@example.com on" in simulated.execute(env=sam, code=2).err
    simulated.apply(target="prod")
    simulated.run("lely-exec", "unlock", "plan.lp", code=2)
    assert "Freed the lock" in simulated.run("lely-exec", "unlock", "plan.lp", "--yes").err
    simulated.execute(env=sam)


class Files:
    """The three workspace calls, with a pause before each so that threads interleave."""

    def __init__(self):
        self.files, self.lock, self.lose_replies = {}, threading.Lock(), False

    def api(self, method, route, data):
        time.sleep(0.001)
        verb, path = route.rpartition("/")[2], data["path"]
        with self.lock:
            if verb == "import" and (data["overwrite"] or path not in self.files):
                self.files[path] = data["content"]
                if not self.lose_replies:
                    return {}
            elif verb == "export" and path in self.files:
                return {"content": self.files[path]}
            elif verb == "mkdirs" or (verb == "delete" and self.files.pop(path, None)):
                return {}
        raise LelyError(f"{verb} failed")

    def put(self, path, held):
        self.files[path] = base64.b64encode(lease.msgspec.json.encode(held)).decode()


@pytest.mark.parametrize("round", range(10))
def test_a_dead_holders_lease_passes_to_exactly_one_run(round):
    files = Files()
    files.put("/lock", Lease("dead", "someone", 0, 1))
    if round % 2:
        files.put("/lock.after-dead", Lease("died-taking-over", "another", 0, 1))
    winners, tried = [], threading.Barrier(12)

    def contend():
        try:
            with WorkspaceLock(files, "/lock").held(new_lease("me")):
                winners.append(True)
                tried.wait()
        except Refused:
            tried.wait()

    threads = [threading.Thread(target=contend) for _ in range(12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(winners) == 1
    assert files.files == {}


def test_a_write_whose_reply_was_lost_still_takes_the_lock():
    files = Files()
    files.lose_replies = True
    lock, mine = WorkspaceLock(files, "/lock"), new_lease("me")
    with lock.held(mine):
        assert lock.holder() == mine


def test_a_lease_is_renewed_and_a_run_that_loses_it_stops(monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 0.5)
    files = Files()
    lock, mine, theirs = WorkspaceLock(files, "/lock"), new_lease("me"), new_lease("them")
    with (
        signals.handled(),
        pytest.raises(signals.Stopped, match="taken over by them"),
        lock.held(mine),
    ):
        wait_for(lambda: lock.holder().expires > mine.expires)
        files.put("/lock", theirs)
        time.sleep(30)
    assert lock.holder() == theirs
