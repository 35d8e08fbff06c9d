"""Mistakes in the [kafka] table are refused before any connection is made."""

import sys

import pytest

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.kafka_python import config
from stream_nb.kafka.clients.properties import Properties
from stream_nb.kafka.clients.settings import ConnectionSettings
from tests.support.ports import dead_address

SASL = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.username": "u"}
TOKENS = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"isolation.level": "read_uncommitted"}, "exactly-once"),
        ({"request.required.acks": 1}, "exactly-once"),
        ({"bootstrap.servers": "elsewhere"}, "bootstrap_servers"),
        ({"sasl.password": "hunter2"}, "needs security.protocol"),
        ({"security.protocol": "SASL_PLAINTEXT", "ssl.ca.location": "ca"}, "needs security"),
        ({"security.protocol": "SASL_SSL"}, "needs sasl.mechanism"),
        ({"security.protocol": "TLS"}, "security.protocol"),
        ({**SASL, "sasl.password": "p", "sasl.pasword": "hunter2"}, "sasl.pasword"),
        (SASL, "sasl.password"),
        ({**SASL, "sasl.password": "${env:NO_SUCH_VARIABLE}"}, "NO_SUCH_VARIABLE is not set"),
        ({**SASL, "sasl.password": "${file:no-such-file}"}, "cannot read no-such-file"),
        ({"session.timeout.ms": "soon"}, "session.timeout.ms"),
        ({"compression.type": "rar"}, "compression"),
        ({"security.protocol": "SSL", "ssl.ca.location": "no-such-file"}, "ssl.ca.location"),
        ({**TOKENS, "sasl.oauthbearer.token.file": "no-such-file"}, "cannot read no-such-file"),
        ({**TOKENS, "sasl.mechanism": "AWS_MSK_IAM"}, "needs sasl.aws.region"),
        ({**TOKENS, "sasl.mechanism": "AWS_MSK_IAM", "sasl.aws.region": "r"}, r"stream-nb\[msk\]"),
    ],
)
def test_a_mistake_is_named(client_name, properties, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)  # as if not installed
    with dead_address() as address:
        settings = ConnectionSettings(
            bootstrap_servers=address, client=client_name, kafka=properties, connect_timeout=1
        )
        with pytest.raises(SettingsError, match=message) as raised:
            connect(settings, "group")
    assert "hunter2" not in f"{raised.value} {settings!r}"


def test_secrets_are_cut_from_messages(monkeypatch):
    monkeypatch.setenv("SECRET", "two words")
    properties = Properties(ConnectionSettings(kafka={**SASL, "sasl.password": "${env:SECRET}"}))
    assert properties.redact("u gave two words,\nwhich is wrong") == "u gave ***, which is wrong"


def test_kafka_python_knows_every_argument_that_it_is_given():
    from kafka import KafkaConsumer, KafkaProducer

    known = KafkaConsumer.DEFAULT_CONFIG.keys() | KafkaProducer.DEFAULT_CONFIG.keys()
    assert {argument for argument, _ in config._ARGUMENTS.values()} <= known
