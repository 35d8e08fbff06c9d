"""TLS, SASL and ACLs on a real broker, with both clients."""

import base64
import contextlib
import http.server
import json
import sys
import threading
import time
import types

import pytest
from kafka import TopicPartition
from kafka.admin import OffsetSpec
from kafka.net.transport import KafkaSSLTransport

from stream_nb.cli.main import main
from stream_nb.kafka.clients.base import Partition
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.errors import AccessError, FatalError
from stream_nb.kafka.clients.settings import ConnectionSettings
from tests.support.fixtures import needing_a_broker
from tests.support.kafka import unique, wait_for
from tests.support.members import Member, transact
from tests.support.processes import flags
from tests.support.secured import PASSWORD, secured_broker, unsigned_token

pytestmark = pytest.mark.xdist_group("secured")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with needing_a_broker(), secured_broker(tmp_path_factory.mktemp("secured")) as broker:
        yield broker


@pytest.fixture
def open_client(broker, client_name):
    def open_client(properties, address=None, group="group", **more):
        address = address or broker.addresses[properties["security.protocol"].upper()]
        settings = ConnectionSettings(
            bootstrap_servers=address, client=client_name, kafka=properties, **more
        )
        return contextlib.closing(connect(settings, group))

    return open_client


@pytest.fixture
def round_trip(broker, open_client):
    def round_trip(properties):
        topic = broker.kafka.topic()
        with open_client(properties, group=unique()) as client:
            with contextlib.closing(client.producer(unique())) as producer:
                transact(producer, topic, [b"hello"])
            with contextlib.closing(Member(client, [topic])) as member:
                assert member.read(1) == [b"hello"]

    return round_trip


@pytest.fixture
def with_token(broker):
    return lambda mechanism, **more: {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(broker.folder / "ca.pem"),
        "sasl.mechanism": mechanism,
        **{name.replace("_", "."): value for name, value in more.items()},
    }


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_a_password_over_tls(broker, round_trip, mechanism):
    round_trip(broker.sign_in(mechanism=mechanism))


def test_secrets_from_a_file_and_the_environment(round_trip, tmp_path, monkeypatch):
    (tmp_path / "password").write_text(PASSWORD + "\n")
    monkeypatch.setenv("BROKER_USER", "root")
    round_trip(
        {
            "security.protocol": "sasl_plaintext",
            "sasl.mechanisms": "SCRAM-SHA-512",
            "sasl.username": "${env:BROKER_USER}",
            "sasl.password": f"${{file:{tmp_path / 'password'}}}",
        }
    )


def test_a_client_certificate(broker, round_trip):
    round_trip(
        {
            "security.protocol": "SSL",
            "ssl.ca.pem": (broker.folder / "ca.pem").read_text(),
            "ssl.certificate.location": str(broker.folder / "client.pem"),
            "ssl.key.location": str(broker.folder / "client.key"),
        }
    )


def test_a_token_from_a_file(round_trip, with_token, tmp_path):
    (tmp_path / "token").write_text(unsigned_token("root") + "\n")
    round_trip(with_token("OAUTHBEARER", sasl_oauthbearer_token_file=str(tmp_path / "token")))


def test_a_token_from_an_oidc_endpoint(open_client, with_token):
    requests = []

    class Endpoint(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append((self.headers["Authorization"], form))
            answer = {"access_token": unsigned_token("root"), "expires_in": 3600}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        properties = with_token(
            "OAUTHBEARER",
            sasl_oauthbearer_method="oidc",
            sasl_oauthbearer_token_endpoint_url=f"http://127.0.0.1:{server.server_port}/token",
            sasl_oauthbearer_client_id="app",
            sasl_oauthbearer_client_secret=PASSWORD,
            sasl_oauthbearer_scope="kafka",
        )
        with open_client(properties) as client:
            assert client.topics([unique()]) == {}
        server.shutdown()
    credentials = base64.b64encode(f"app:{PASSWORD}".encode()).decode()
    assert requests[0] == (f"Basic {credentials}", b"grant_type=client_credentials&scope=kafka")


def test_msk_iam_with_a_stand_in_for_the_signer(open_client, with_token, monkeypatch):
    regions = []

    def generate_auth_token(region):
        regions.append(region)
        return unsigned_token("root"), (time.time() + 900) * 1000

    provider = types.SimpleNamespace(generate_auth_token=generate_auth_token)
    signer = types.SimpleNamespace(MSKAuthTokenProvider=provider)
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", signer)
    with open_client(with_token("AWS_MSK_IAM", sasl_aws_region="eu-west-1")) as client:
        assert client.topics([unique()]) == {}
    assert set(regions) == {"eu-west-1"}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_a_wrong_password_is_one_line_without_it(broker, start_command, client_name, mechanism):
    properties = broker.sign_in(mechanism=mechanism) | {"sasl.password": "hunter2-secret"}
    worker = start_command(
        "run",
        bootstrap_servers=broker.addresses["SASL_SSL"],
        kafka=[f"{name}={value}" for name, value in properties.items()],
        **{"client": client_name, "input": "in", "output": "out", "name": "name"},
    )
    assert worker.wait() == 1
    (line,) = worker.output.splitlines()
    assert "authentication failed" in line
    assert "hunter2" not in line


def test_a_refusal_that_is_read_together_with_the_hang_up_is_still_named(broker, monkeypatch):
    read = KafkaSSLTransport._sock_recv
    monkeypatch.setattr(KafkaSSLTransport, "_sock_recv", lambda self: time.sleep(0.1) or read(self))
    settings = ConnectionSettings(
        bootstrap_servers=broker.addresses["SASL_SSL"],
        client="kafka-python",
        kafka=broker.sign_in() | {"sasl.password": "wrong"},
    )
    with pytest.raises(AccessError, match="authentication failed"):
        connect(settings, "group")


def test_a_certificate_from_another_authority_is_refused(broker, open_client):
    properties = broker.sign_in() | {"ssl.ca.location": str(broker.folder / "other-ca.pem")}
    with pytest.raises(AccessError, match=r"TLS handshake.*certificate verify failed"):
        open_client(properties)


def test_a_certificate_for_another_host_is_refused(broker, open_client):
    address = broker.addresses["SASL_SSL"].replace("127.0.0.1", "localhost")
    with pytest.raises(AccessError, match=r"TLS handshake.*certificate verify failed"):
        open_client(broker.sign_in(), address)


@pytest.mark.parametrize(
    ("protocol", "listener"),
    [("PLAINTEXT", "SSL"), ("PLAINTEXT", "SASL_PLAINTEXT"), ("SSL", "PLAINTEXT"), ("SSL", "SSL")],
)
def test_the_wrong_protocol_is_suspected(broker, open_client, protocol, listener):
    properties = {"security.protocol": protocol}
    if protocol == "SSL":
        properties["ssl.ca.location"] = str(broker.folder / "ca.pem")
    with pytest.raises(FatalError, match=r"security\.protocol|TLS handshake"):
        open_client(properties, broker.addresses[listener], connect_timeout=1)


def test_each_missing_permission_is_named(broker, open_client):
    user, topic, group = broker.new_user(), broker.kafka.topic(), unique()
    first = Partition(topic, 0)
    with open_client(broker.sign_in(user), group=group) as client, contextlib.ExitStack() as stack:

        def closing(thing):
            return stack.enter_context(contextlib.closing(thing))

        def denied(resource, name, call):
            with pytest.raises(AccessError, match=f"{name}.*permission on the {resource}"):
                call()

        def read():
            with contextlib.closing(Member(client, [topic])) as member:
                member.read(1)

        def write():
            transact(closing(client.producer(group)), topic, [b"x"])

        denied("topic", topic, lambda: client.topics([topic]))
        broker.grant(user, f"--topic {topic} --operation Describe")
        denied("topic", topic, lambda: client.topic_config(topic))
        denied("topic", topic, lambda: client.delete_records(first, 0))
        denied("topic", "new", lambda: client.create_topic("new", 1, {}))
        denied("group", group, read)
        broker.grant(user, f"--group {group} --operation Read")
        denied("topic", topic, read)
        denied("transactional id", group, write)
        broker.grant(user, f"--transactional-id {group} --operation Write")
        denied("topic", topic, write)


class Service:
    """A fresh user, with no permissions yet, who wants to run a service."""

    def __init__(self, broker, client_name, capsys, **more):
        self.broker, self.capsys = broker, capsys
        self.user, self.name = broker.new_user(), unique("service")
        self.settings = {
            "bootstrap_servers": broker.addresses["SASL_SSL"],
            "kafka": [f"{name}={value}" for name, value in broker.sign_in(self.user).items()],
            "client": client_name,
            "name": self.name,
            "input": broker.kafka.topic(),
            "output": unique("output"),
            **more,
        }

    def check(self):
        """The exit status, the ACL lines and the problems."""
        with pytest.raises(SystemExit) as status:
            main(["check", *flags(**self.settings)])
        out, problems = self.capsys.readouterr()
        acls = [line.strip() for line in out.splitlines() if line.startswith("  --")]
        return status.value.code, acls, problems.splitlines()

    def grant(self, acls):
        for acl in acls:
            self.broker.grant(self.user, acl)


def test_check_names_a_single_missing_operation(broker, client_name, capsys):
    service = Service(broker, client_name, capsys)
    journal = broker.kafka.topic(name=f"{service.name}.journal", config={"retention.ms": "-1"})
    _, acls, _ = service.check()
    service.grant(
        acl.replace(" --operation Delete", "")
        if journal in acl
        else acl.replace("Read", "Describe")
        if "--group" in acl
        else acl.replace(" --operation Create", "")
        if "dead-letters" in acl
        else acl
        for acl in acls
    )
    status, _, problems = service.check()
    assert status == 1
    assert problems == [
        f"stream-nb: topic {service.name}.dead-letters does not exist, and Create is denied",
        f"stream-nb: Delete denied on topic {journal}",
        f"stream-nb: Read denied on group {service.name}",
    ]


def test_the_listed_acls_are_enough_to_run(broker, client_name, capsys, start_command):
    """With routes and late labels, through a restore and enough snapshots to trim the journal."""
    routing = {"routes": f"spam={unique('quarantine')}", "fallback_topic": unique("inbox")}
    service = Service(broker, client_name, capsys, labels=broker.kafka.topic(), **routing)
    status, acls, problems = service.check()
    assert status == 1
    assert len(problems) == len(acls) == 11
    service.grant(acls)
    assert service.check() == (0, acls, [])

    kafka, settings = broker.kafka, service.settings
    journal = TopicPartition(f"{service.name}.journal", 0)
    sent = 0

    def teach_until_trimmed():
        nonlocal sent
        kafka.send(settings["input"], [{"id": sent, "text": f"word{sent}"}, b"{bad"])
        kafka.send(settings["labels"], [{"id": sent, "label": "spam"}])
        sent += 1
        assert worker.running, worker.output
        return kafka.admin.list_partition_offsets({journal: OffsetSpec.EARLIEST})[journal].offset

    worker = start_command("run", snapshot_interval=0.1, **settings)
    worker.wait_for_output("ready at")
    wait_for(teach_until_trimmed, pause=0.2)
    assert worker.stop() == 0
    output = worker.output + start_command("run", exit_when_idle=0, **settings).finish()
    assert "permission" not in output
    assert PASSWORD not in output
    assert len(kafka.read(settings["output"], sent)) == sent
    assert len(kafka.read(f"{service.name}.dead-letters", sent)) == sent
