"""Finds the programs and jars that the local servers need, and installs those that are missing."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KAFKA_VERSION = "4.4.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "restock"
PACKAGES = {
    "apt-get": {"java": "default-jre-headless", "mvn": "maven"},
    "dnf": {"java": "java-latest-openjdk-headless", "mvn": "maven", "redis-server": "redis"},
    "brew": {"java": "openjdk", "mvn": "maven", "redis-server": "redis"},
}
"""By package manager, where a package's name is not that of its program."""
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>restock</groupId><artifactId>jars</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>{artifact}</artifactId><version>{version}</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
"""


class Unavailable(Exception):
    """Something is missing, and could not be installed."""


def program(name: str) -> str:
    """The path of a program, installed from the system's packages if need be."""
    manager = next(filter(shutil.which, PACKAGES), None)
    if manager and not shutil.which(name):
        print(f"Installing {PACKAGES[manager].get(name, name)} with {manager}", file=sys.stderr)
        command = [manager] if manager == "brew" or os.geteuid() == 0 else ["sudo", manager]
        if manager == "apt-get":
            _run(*command, "update")
        _run(*command, "install", *([] if manager == "brew" else ["-y"]), PACKAGES[manager].get(name, name))
    if path := shutil.which(name):
        return path
    raise Unavailable(f"`{name}` is not on PATH: install it and try again")


def classpath(artifact: str, version: str = KAFKA_VERSION) -> str:
    """One of Apache Kafka's artifacts with its dependencies, fetched once for all checkouts."""
    folder = CACHE / f"{artifact}-{version}"
    if not folder.is_dir():
        print(f"Fetching {folder.name} with Maven", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            pom, jars = Path(scratch, "pom.xml"), Path(scratch, "jars")
            pom.write_text(POM.format(artifact=artifact, version=version))
            _run(
                program("mvn"), "-B", "-q", "-f", str(pom), "dependency:copy-dependencies", f"-DoutputDirectory={jars}"
            )
            if not folder.is_dir():
                jars.rename(folder)
    return str(folder / "*")


def _run(*command: str) -> None:
    try:
        subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise Unavailable(f"cannot run `{' '.join(command)}`: {error}") from None
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"`{' '.join(command)}` failed:\n{error.stdout[-2000:]}") from None
