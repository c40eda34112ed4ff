"""Installs restock into a new environment, and runs the demo, a server and a worker outside the checkout."""

import argparse
import csv
import os
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import redis

from scripts import servers

ROOT = Path(__file__).resolve().parents[1]
IMPORT_EVERYTHING = """
import importlib, pkgutil, restock
for module in pkgutil.walk_packages(restock.__path__, "restock."):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as missing:
        assert missing.name in ("jax", "numpyro"), f"{module.name} needs {missing.name}, which is not a dependency"
"""


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    require(done.returncode == 0, f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def require(condition: object, fault: str) -> None:
    if not condition:
        raise SystemExit(fault)


def install(python: str, git: bool, versions: str) -> Path:
    """Return the installed package's folder."""
    run(python, "-m", "venv", "venv")
    if git:
        source = f"git+{ROOT.as_uri()}"
    else:
        run("venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
        (source,) = map(str, Path("dist").glob("*.whl"))
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [requirement.replace(">=", "==") for requirement in needed]
    pins = {"locked": ["--constraint", ROOT / "requirements.lock"], "lowest": lowest, "latest": []}[versions]
    run("venv/bin/pip", "install", "--no-compile", *pins, source)
    (package,) = Path("venv").glob("lib/*/site-packages/restock")
    return package


def check_contents(package: Path) -> None:
    for name in run("git", "-C", ROOT / "stream/restock", "ls-files").splitlines():
        require((package / name).is_file(), f"{name} was not installed")
    run("venv/bin/python", "-B", "-c", IMPORT_EVERYTHING)


def check_demo(package: Path) -> None:
    """A file in the place of each `__pycache__` makes the package read-only to Numba, even for root."""
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    first, second = (run("venv/bin/restock", "demo", "--out", "demo") for _ in range(2))
    require("Compiling" in first, f"the first run did not say that it was compiling:\n{first}")
    require("Compiling" not in second, "the second run compiled again")
    require("Order now" in second and "<svg" in Path("demo/report.html").read_text(), f"the demo said:\n{second}")


def check_server() -> None:
    """With a data folder, and no Kafka or Redis."""
    run("venv/bin/restock", "publish", "demo/shop/sales.csv", "--stock", "demo/shop/stock.csv", "--data", "data")
    with socket.create_server((servers.HOST, 0)) as free:
        port = free.getsockname()[1]
    sku = next(csv.DictReader(Path("demo/order_now.csv").read_text(encoding="utf-8-sig").splitlines()))["sku"]
    with Path("server.log").open("w") as log, httpx.Client(trust_env=False, follow_redirects=True) as client:
        command = ["venv/bin/restock", "serve", "--data", "data", "--port", str(port)]
        server, deadline, page = subprocess.Popen(command, stdout=log, stderr=log), time.monotonic() + 180, ""
        try:
            while sku not in page and server.poll() is None and time.monotonic() < deadline:
                time.sleep(0.2)
                with suppress(httpx.TransportError):
                    page = client.get(f"http://{servers.HOST}:{port}/items").text
        finally:
            server.kill()
            server.wait()
    require(sku in page, f"the page did not list {sku}:\n{Path('server.log').read_text()}")


def check_worker(folder: Path) -> None:
    series = len(Path("demo/reorder_points.csv").read_text().splitlines()) - 1
    with servers.Kafka(folder / "kafka") as kafka, servers.Redis(folder / "redis") as cache:
        os.environ.update(RESTOCK_BROKER=kafka.address, RESTOCK_REDIS=cache.url)
        run("venv/bin/restock", "publish", "demo/shop/sales.csv", "--stock", "demo/shop/stock.csv")
        with Path("worker.log").open("w") as log, redis.Redis.from_url(cache.url) as client:
            worker = subprocess.Popen(["venv/bin/restock", "worker"], stdout=log, stderr=log)
            deadline, points = time.monotonic() + 180, 0
            try:
                while points < series and worker.poll() is None and time.monotonic() < deadline:
                    time.sleep(0.2)
                    points = len(client.keys("restock:point:*"))
                worker.terminate()
                status = worker.wait(60)
            finally:
                worker.kill()
    said = Path("worker.log").read_text()
    require((points, status) == (series, 0), f"the worker wrote {points} of {series} points, exited {status}:\n{said}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check-wheel", description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--git", action="store_true", help="install the last commit by git+file://, not a wheel")
    parser.add_argument("--versions", choices=("locked", "lowest", "latest"), default="locked", help="of dependencies")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("RESTOCK_", "NUMBA_", "PYTHON"))]:
        del os.environ[name]
    with TemporaryDirectory() as name:
        os.chdir(folder := Path(name))
        package = install(options.python, options.git, options.versions)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        check_contents(package)
        check_demo(package)
        check_server()
        check_worker(folder)
        print(f"Installed on {run('venv/bin/python', '--version').strip()}: the demo, a server and a worker ran.")


if __name__ == "__main__":
    main()
