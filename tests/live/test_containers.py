"""What runs under Docker, checked without it."""

import subprocess
from unittest.mock import Mock

from scripts.install import classpath, program
from tests.live.fixtures import KAFKA_IN_THE_IMAGE, kafka_container


def test_the_images_version_of_kafka_accepts_the_settings_that_testcontainers_writes(
    local_servers, monkeypatch, tmp_path
):
    """The container's first step is to format its storage, which checks every setting and opens no port."""
    monkeypatch.setattr("testcontainers.core.container.DockerClient", Mock())
    container = kafka_container()
    container.configure()
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in container.env.items()
        if name.startswith("KAFKA_")
    }
    settings["advertised.listeners"] = "PLAINTEXT://localhost:9093,BROKER://localhost:9092"
    settings["log.dirs"] = tmp_path / "data"
    (config := tmp_path / "kafka.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    with local_servers():
        java = [program("java"), "-XX:TieredStopAtLevel=1", "-cp", classpath("kafka_2.13", KAFKA_IN_THE_IMAGE)]
    command = [*java, "kafka.tools.StorageTool", "format", "-t", container.cluster_id, "-c", config]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "data" / "meta.properties").exists()
