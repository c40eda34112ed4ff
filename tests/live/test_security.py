"""TLS and passwords, against servers that ask for them."""

import subprocess
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from scripts.install import program
from scripts.servers import HOST, Kafka, Redis, free_port
from tests.live.rig import Installation, count

KAFKA_PASSWORD, REDIS_PASSWORD = "kafka-s3cret", "redis/s3cret#@"
LOGIN = "org.apache.kafka.common.security.{}LoginModule required {};"


def certificate(folder, name):
    """Self-signed, so it is its own authority. Returns it alone, and with its key."""
    alone, key, both = (folder / f"{name}.{suffix}" for suffix in ("crt", "key", "pem"))
    request = f"req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -addext subjectAltName=IP:{HOST}"
    subprocess.run(
        [program("openssl"), *request.split(), "-keyout", key, "-out", alone], check=True, capture_output=True
    )
    both.write_text(key.read_text() + alone.read_text())
    return str(alone), str(both)


@pytest.fixture(scope="module")
def secured(local_servers, tmp_path_factory):
    folder, tls_port = tmp_path_factory.mktemp("secured"), free_port()
    with local_servers():
        (authority, server), (stranger, client) = certificate(folder, "server"), certificate(folder, "client")
        properties = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": server,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": stranger,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": LOGIN.format(
                "plain.Plain", f'user_shop="{KAFKA_PASSWORD}"'
            ),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": LOGIN.format("scram.Scram", ""),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": LOGIN.format("scram.Scram", ""),
        }
        users = [f"SCRAM-SHA-{bits}=[name=shop,password={KAFKA_PASSWORD}]" for bits in (256, 512)]
        tls = f"--tls-port {tls_port} --tls-cert-file {authority} --tls-key-file {server} --tls-auth-clients no"
        with (
            Kafka(folder / "kafka", listeners=("SSL", "SASL_SSL"), properties=properties, users=users) as kafka,
            Redis(folder / "redis", options=[*tls.split(), "--requirepass", REDIS_PASSWORD]) as redis,
        ):
            login = f":{quote(REDIS_PASSWORD, safe='')}@{HOST}"
            yield SimpleNamespace(
                plain=(kafka.address, f"redis://{login}:{redis.port}"),
                addresses=kafka.addresses,
                client=client,
                stranger=stranger,
                environment={
                    "RESTOCK_BROKER": kafka.addresses["SASL_SSL"],
                    "RESTOCK_KAFKA_CA": authority,
                    "RESTOCK_KAFKA_USERNAME": "shop",
                    "RESTOCK_KAFKA_PASSWORD": KAFKA_PASSWORD,
                    "RESTOCK_REDIS": f"rediss://{login}:{tls_port}?ssl_ca_certs={authority}",
                },
            )


@pytest.fixture
def live(secured, tmp_path):
    """The test looks on through the servers' unencrypted ports."""
    with Installation(*secured.plain, tmp_path) as live:
        live.environment |= secured.environment
        live.create("events")
        yield live


@pytest.mark.parametrize("login", ["SCRAM-SHA-512", "client certificate"])
def test_a_worker_runs_over_tls_and_logs_no_secret(live, secured, login):
    if login == "client certificate":
        del live.environment["RESTOCK_KAFKA_USERNAME"]
        worker = live.worker("--broker", secured.addresses["SSL"], "--kafka-cert", secured.client)
    else:
        worker = live.worker("--kafka-mechanism", login)
    live.send(count("tea", 4))
    assert live.settle()["main", "tea"]["on_hand"] == 4
    assert worker.stop() == 0
    assert "s3cret" not in worker.log.read_text()


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_the_right_password_is_let_in_and_a_wrong_one_is_not(live, mechanism):
    assert "Redis has the points of 0 of 1" in live.run("status", "--kafka-mechanism", mechanism, status=1)
    said = live.run("status", "--kafka-mechanism", mechanism, status=2, RESTOCK_KAFKA_PASSWORD="wrong-s3cret")
    assert "cannot use Kafka" in said and "s3cret" not in said


def test_a_server_with_an_unknown_certificate_is_not_trusted(live, secured):
    assert "cannot use Kafka" in live.run("status", "--kafka-ca", secured.stranger, status=2)
    url = secured.environment["RESTOCK_REDIS"].partition("?")[0]
    said = live.run("status", "--redis", url, status=1)
    assert "certificate verify failed" in said and "s3cret" not in said


def test_a_redis_url_that_cannot_be_read_is_not_quoted(live):
    said = live.run("status", "--redis", f"redis://:{REDIS_PASSWORD}@{HOST}:1", status=2)
    assert "percent-encoded" in said and "s3cret" not in said
