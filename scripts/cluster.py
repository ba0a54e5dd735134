"""Runs dagrep on Aegra: several instances that share one PostgreSQL and one Redis.

Everything listens on a free loopback port and lives in a temporary folder. Once all are ready, one
line of JSON gives their addresses. Ctrl-C or SIGTERM stops them and deletes the folder. The
instances take DAGREP_* and the model's variables from this environment.
"""

import argparse
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[1]
AEGRA_PYTHON = REPOSITORY / ".aegra/venv/bin/python"
START_SECONDS = 120
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Service:
    name: str
    port: int
    log: Path
    process: subprocess.Popen[bytes]

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{self.name} did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.1)

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)  # to PostgreSQL: do not wait for clients
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def describe(self) -> dict[str, Any]:
        return {"port": self.port, "pid": self.process.pid, "log": str(self.log)}


class Cluster:
    def __init__(self, cleanup: ExitStack) -> None:
        self.services: dict[str, Service] = {}
        self._cleanup = cleanup
        self._password = secrets.token_hex(16)
        self._folder = self._temporary_folder()

    def start_postgres(self, programs: Path) -> str:
        data, port = self._temporary_folder(), free_port()
        password = data / "password"
        password.write_text(self._password)
        options: dict[str, Any] = {"cwd": data}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            for path in (data, password):
                shutil.chown(path, "postgres")
        create: list[str | Path] = [programs / "initdb", "-D", "db", "-U", "dagrep"]
        create += ["--pwfile", password, "--auth=scram-sha-256", "-E", "UTF8", "--no-locale"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
        serve = [programs / "postgres", "-D", "db", "-h", "127.0.0.1", "-p", port, "-k", ""]
        postgres = self._start("postgres", port, [*serve, "-N", 500], **options)
        ask: list[str | Path] = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        postgres.wait_until(lambda: subprocess.run(ask).returncode == 0)
        return f"postgresql://dagrep:{self._password}@127.0.0.1:{port}/postgres"

    def start_redis(self) -> str:
        port, config = free_port(), self._folder / "redis.conf"
        config.write_text(f'bind 127.0.0.1\nport {port}\nsave ""\nrequirepass {self._password}\n')
        redis = self._start("redis", port, ["redis-server", config], cwd=self._folder)
        redis.wait_until(redis.listens)
        return f"redis://:{self._password}@127.0.0.1:{port}/0"

    def start_aegra(self, name: str, config: Path, database_url: str, redis_url: str) -> None:
        port = free_port()
        env = os.environ | {
            "AEGRA_CONFIG": str(config.resolve()),
            "DATABASE_URL": database_url,
            "REDIS_BROKER_ENABLED": "true",
            "REDIS_URL": redis_url,
            "HOST": "127.0.0.1",
            "PORT": str(port),
        }
        serve = [AEGRA_PYTHON, "-P", "-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1"]
        aegra = self._start(name, port, [*serve, "--port", port], env=env)
        aegra.wait_until(aegra.listens)  # uvicorn listens only once the app has started

    def _start(self, name: str, port: int, command: list[Any], **options: Any) -> Service:
        log = self._folder / f"{name}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # so that Ctrl-C stops them in order, through this script
                **options,
            )
        service = self.services[name] = Service(name, port, log, process)
        self._cleanup.callback(service.stop)
        return service

    def _temporary_folder(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dagrep-")))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def find_programs() -> Path:
    """The folder of PostgreSQL's programs. If anything is missing, exits and says what."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    if not initdb:
        sys.exit("PostgreSQL is missing: install the package postgresql.")
    if not shutil.which("redis-server"):
        sys.exit("Redis is missing: install the package redis-server.")
    if not AEGRA_PYTHON.exists():
        sys.exit("Aegra is missing: run scripts/install-aegra.")
    return Path(initdb).resolve().parent


def exit_once(*_: object) -> None:
    """A second signal must not cut the clean-up short. Under `./run`, each Ctrl-C comes twice."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)
    sys.exit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, default=2, choices=range(1, 9), metavar="1..8")
    parser.add_argument("--config", type=Path, default=REPOSITORY / "langgraph.json")
    parser.add_argument("--check", action="store_true", help="only say whether anything is missing")
    arguments = parser.parse_args()
    if not arguments.config.is_file():  # Aegra would look for another
        parser.error(f"{arguments.config} is not a file")
    programs = find_programs()
    if arguments.check:
        return
    for stop in STOP_SIGNALS:
        signal.signal(stop, exit_once)
    with ExitStack() as cleanup:
        cluster = Cluster(cleanup)
        urls = cluster.start_postgres(programs), cluster.start_redis()
        for number in range(1, arguments.instances + 1):  # in turn: the first creates the tables
            cluster.start_aegra(f"aegra{number}", arguments.config, *urls)
        print(json.dumps({name: s.describe() for name, s in cluster.services.items()}), flush=True)
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
