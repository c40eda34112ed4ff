"""Both homes. Kafka and Redis are real: containers where a Docker engine runs, otherwise processes on this machine."""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from scripts import servers
from scripts.install import Unavailable
from tests.live.embedded import Embedded
from tests.live.rig import Installation

KAFKA_IMAGE, KAFKA_IN_THE_IMAGE = "confluentinc/cp-kafka:8.1.0", "4.1.0"
"""Kafka 3.9.0 refuses the listeners that testcontainers sets (KAFKA-18281)."""
REDIS_IMAGE = "redis:7.4"
HOMES = ["sqlite", "kafka"]


@contextmanager
def needing_servers():
    try:
        yield
    except Unavailable as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def docker_runs():
    sockets = ("/var/run/docker.sock", f"{os.environ.get('XDG_RUNTIME_DIR')}/docker.sock")
    if not (os.environ.get("DOCKER_HOST") or any(Path(socket).exists() for socket in sockets)):
        return False
    from testcontainers.core.docker_client import DockerClient

    try:
        return DockerClient().client.ping()
    except Exception:
        return False


def kafka_container():
    from testcontainers.community.kafka import KafkaContainer

    kafka = KafkaContainer(KAFKA_IMAGE).with_kraft()
    for name, value in servers.SINGLE_NODE.items():
        kafka.with_env(f"KAFKA_{name.upper().replace('.', '_')}", value)
    return kafka


def start_containers(stack):
    from testcontainers.community.redis import RedisContainer

    kafka = kafka_container()
    stack.callback(kafka.start(timeout=120).stop)
    redis = stack.enter_context(RedisContainer(REDIS_IMAGE))
    return kafka.get_bootstrap_server(), f"redis://{redis.get_container_host_ip()}:{redis.get_exposed_port(6379)}"


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    """The broker's address and Redis's URL."""
    with ExitStack() as stack:
        if docker_runs():
            yield start_containers(stack)
        else:
            folder = tmp_path_factory.mktemp("services")
            with needing_servers():
                kafka = stack.enter_context(servers.Kafka(folder / "kafka"))
                redis = stack.enter_context(servers.Redis(folder / "redis"))
            yield kafka.address, redis.url


@pytest.fixture
def live(services, tmp_path):
    with Installation(*services, tmp_path) as installation:
        yield installation


@pytest.fixture
def embedded(tmp_path):
    with Embedded(tmp_path) as installation:
        yield installation


def installation_in(request, folder):
    """In the home that is the fixture's parameter."""
    return Embedded(folder) if request.param == "sqlite" else Installation(*request.getfixturevalue("services"), folder)


@pytest.fixture(params=HOMES)
def home(request, tmp_path):
    with installation_in(request, tmp_path) as installation:
        yield installation


@pytest.fixture(scope="session")
def local_servers():
    """For tests that restart or secure their servers, which are always local processes."""
    return needing_servers
