"""Installs each side in its own environment, and times commands in turn."""

import json
import shutil
import statistics
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import projects

REPOSITORY = Path(__file__).resolve().parents[2]
UV = shutil.which("uv", path=Path(sys.executable).parent) or "uv"

# A child's peak memory starts at its parent's, so the parent must be a small one.
LAUNCHER = """
import os, sys, time
log = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
streams = [(os.POSIX_SPAWN_DUP2, log, 1), (os.POSIX_SPAWN_DUP2, log, 2)]
started = time.perf_counter()
child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, file_actions=streams)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Figure:
    seconds: float
    megabytes: float


class Identity(BaseHTTPRequestHandler):
    """Answers the SDK's start-up and identity calls at once."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"userName": projects.USER}).encode())

    def log_message(self, *args):
        pass


class Bench:
    def __init__(self, home: Path, runs: int):
        self.home, self.runs, self.environments = home, runs, {}
        projects.write_cli(home / "cli")
        server = ThreadingHTTPServer(("127.0.0.1", 0), Identity)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.env = {
            "PATH": f"{home / 'cli'}:/usr/bin:/bin",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "DATABRICKS_HOST": f"http://127.0.0.1:{server.server_port}",
            "DATABRICKS_TOKEN": "dummy-token",
            "DATABRICKS_AUTH_TYPE": "pat",
            "BENCH_LOCK": str(home / "lock"),
        }

    def install(self, name: str, *wanted) -> Path:
        """The bin folder of an environment with the distribution `name`, built anew."""
        env = self.environments.setdefault(wanted, self.home / "envs" / str(len(self.environments)))
        if not env.exists():
            subprocess.run([UV, "venv", "-q", "-p", sys.executable, env], check=True)
            flags = ["-q", "--compile-bytecode", "--reinstall-package", name, "-p", env]
            subprocess.run([UV, "pip", "install", *flags, *wanted], check=True)
        return env / "bin"

    def once(self, argv, cwd: Path, env=None) -> Figure:
        log = self.home / "output"
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", LAUNCHER, log, *argv],
            cwd=cwd,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            raise SystemExit(f"{argv} failed:\n{log.read_text()[-2000:]}")
        return Figure(*map(float, done.stdout.split()))

    def row(self, work: str, cwd: Path, ours, peers=None, env=None, runs=None, before=None):
        """One line of the table: the median of runs that take turns. `before` is not timed."""

        def run(argv) -> Figure:
            if before:
                before()
            return self.once(argv, cwd, env)

        sides = [argv for argv in (ours, peers) if argv]
        rounds = [list(map(run, sides)) for _ in range(runs or self.runs)]
        seconds = [statistics.median(f.seconds for f in side) for side in zip(*rounds, strict=True)]
        memory = [max(f.megabytes for f in side) for side in zip(*rounds, strict=True)]
        cells = [f"{s:.2f} s, {m:.0f} MB" for s, m in zip(seconds, memory, strict=True)]
        cells += [f"{seconds[1] / seconds[0]:.1f}x"] if peers else ["", ""]
        print(f"| {work} | {' | '.join(cells)} |", flush=True)
