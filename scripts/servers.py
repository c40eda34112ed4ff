"""A real Kafka and a real Redis as local processes on loopback: for tests, benchmarks and `scripts/services`."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.install import Unavailable, classpath, program

HOST = "127.0.0.1"
SINGLE_NODE = {
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
}


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, preferred))
        except OSError:
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Server:
    """A process that can be killed and started again on the same port and data."""

    def __init__(self, folder: Path, command: Sequence[str], ready: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.log, self._command, self._ready = folder / "server.log", command, ready

    def start(self, detached: bool = False) -> None:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=detached
            )
        deadline = time.monotonic() + 120
        while self._ready not in (said := self.log.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{self._command[0]} did not start:\n{said[-2000:]}")
            time.sleep(0.05)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Kafka(Server):
    """One KRaft node. `listeners` adds a port for each further security protocol; `users` are SCRAM credentials."""

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        listeners: Sequence[str] = (),
        properties: dict[str, str] | None = None,
        users: Sequence[str] = (),
        controller: str | None = None,
    ) -> None:
        self.addresses = {name: f"{HOST}:{free_port()}" for name in listeners}
        self.address = self.addresses["PLAINTEXT"] = f"{HOST}:{free_port(port)}"
        controller = controller or f"{HOST}:{free_port()}"
        advertised = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        settings = {
            "node.id": "1",
            "process.roles": "broker,controller",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{advertised},CONTROLLER://{controller}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in self.addresses)]
            ),
            # A killed broker may register again only once its last session has run out.
            "broker.session.timeout.ms": "4000",
            "broker.heartbeat.interval.ms": "500",
            "log.dirs": str(folder / "data"),
            **SINGLE_NODE,
            **(properties or {}),
        }
        config = folder / "server.properties"
        java = [
            program("java"),
            "-Xmx1g",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            classpath("kafka_2.13"),
        ]
        super().__init__(folder, [*java, "kafka.Kafka", str(config)], "Kafka Server started")
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        if not (folder / "data").exists():
            storage = [*java, "kafka.tools.StorageTool", "format", "-t", "cmVzdG9jay1sb2NhbC0wMQ", "-c", str(config)]
            done = subprocess.run(
                [*storage, *(f"--add-scram={user}" for user in users)], capture_output=True, text=True
            )
            if done.returncode:
                raise Unavailable(f"Kafka, which needs Java 17 or later, did not run:\n{done.stderr[-2000:]}")


class Cluster:
    """Three nodes with Kafka's own timeouts, on which every partition has three replicas."""

    def __init__(self, folder: Path) -> None:
        controllers = dict(enumerate((f"{HOST}:{free_port()}" for _ in range(3)), 1))
        shared = {
            "controller.quorum.voters": ",".join(f"{node}@{address}" for node, address in controllers.items()),
            "broker.session.timeout.ms": "9000",
            "broker.heartbeat.interval.ms": "2000",
            "offsets.topic.replication.factor": "3",
            "transaction.state.log.replication.factor": "3",
            "transaction.state.log.min.isr": "2",
            "transaction.state.log.num.partitions": "3",
        }
        self.nodes = {
            node: Kafka(folder / str(node), properties=shared | {"node.id": str(node)}, controller=address)
            for node, address in controllers.items()
        }
        self.address = ",".join(node.address for node in self.nodes.values())

    def __enter__(self):
        with ThreadPoolExecutor() as pool:  # None is ready until two have met.
            list(pool.map(Server.start, self.nodes.values()))
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes.values():
            node.kill()


class Redis(Server):
    def __init__(self, folder: Path, port: int = 0, options: Sequence[str] = ()) -> None:
        self.port = free_port(port)
        self.url = f"redis://{HOST}:{self.port}"
        command = [
            program("redis-server"),
            "--bind",
            HOST,
            "--port",
            str(self.port),
            "--dir",
            str(folder),
            "--save",
            "",
        ]
        super().__init__(folder, [*command, *options], "Ready to accept connections")


def _running(pid: int, name: str) -> bool:
    """The number alone may have passed to another program since."""
    listed = subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, text=True)
    return name in listed.stdout and "<defunct>" not in listed.stdout


def _start(folder: Path, started: dict[str, tuple[int, str]]) -> None:
    for name in ("kafka", "redis"):
        if name not in started:
            server = Kafka(folder / name, 9092) if name == "kafka" else Redis(folder / name, 6379)
            server.start(detached=True)
            started[name] = server.process.pid, server.address if isinstance(server, Kafka) else server.url
            (folder / "started.json").write_text(json.dumps(started))
    print(f"export RESTOCK_BROKER={started['kafka'][1]}\nexport RESTOCK_REDIS={started['redis'][1]}")


def _stop(started: dict[str, tuple[int, str]]) -> None:
    for name, (pid, _) in started.items():
        os.kill(pid, signal.SIGTERM)
        while _running(pid, name):
            time.sleep(0.1)


def main(arguments: list[str]) -> None:
    folder = Path(__file__).resolve().parents[1] / ".services"
    record = folder / "started.json"
    recorded = json.loads(record.read_text()) if record.exists() else {}
    started = {name: (pid, address) for name, (pid, address) in recorded.items() if _running(pid, name)}
    if arguments == ["start"]:
        _start(folder, started)
    elif arguments == ["stop"]:
        _stop(started)
        record.unlink(missing_ok=True)
    else:
        print("usage: scripts/services start|stop", file=sys.stderr)
        raise SystemExit(2)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Unavailable as error:
        raise SystemExit(str(error)) from None
