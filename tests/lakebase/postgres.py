"""A real Postgres on loopback, with passwords and TLS."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PASSWORD = "s3cret-of-the-tests"


def programs():
    """The folder of Postgres's server programs. Debian keeps it off PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = shutil.which("initdb") or (debian and debian[-1])
    return Path(found).resolve().parent if found and shutil.which("openssl") else None


@dataclass(frozen=True)
class Postgres:
    port: int
    certificate: Path

    def dsn(self, database="postgres", user="admin"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def run(self, sql, database="postgres", user="admin"):
        import psycopg

        with psycopg.connect(self.dsn(database, user), autocommit=True) as session:
            answer = session.execute(sql)
            return answer.fetchall() if answer.description else None


@contextmanager
def started():
    # Postgres refuses to run as root, and nobody else can enter pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="lely-postgres-") as folder:
        home = Path(folder)
        (home / "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)

        def run(program, words):
            argv = [program, *words.split()]
            subprocess.run(argv, cwd=home, user=user, check=True, capture_output=True)

        run(
            programs() / "initdb",
            "-D data -U admin --pwfile password -A md5 -E UTF8 --no-locale -N",
        )
        run(
            "openssl",
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            "-subj /CN=127.0.0.1 -keyout data/server.key -out data/server.crt",
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        with (home / "data/postgresql.conf").open("a") as config:
            config.write(f"port = {port}\nlisten_addresses = '127.0.0.1'\nssl = on\nfsync = off\n")
            config.write("unix_socket_directories = ''\n")
        run(programs() / "pg_ctl", "start -D data -l log")
        try:
            yield Postgres(port, home / "data/server.crt")
        finally:
            run(programs() / "pg_ctl", "stop -D data -m immediate")
