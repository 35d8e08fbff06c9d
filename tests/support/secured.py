"""A real broker with TLS, every SASL mechanism that needs no outside service, and ACLs."""

import base64
import contextlib
import json
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization
from kafka import admin

from tests.support.broker import Cluster
from tests.support.kafka import Kafka, wait_for

PASSWORD = "correct-horse-battery"
# The first may do anything; the others only what a test grants them.
USERS = ("root", *(f"user{number}" for number in range(20)))
_MODULES = "org.apache.kafka.common.security"


class SecuredBroker:
    def __init__(self, cluster: Cluster, folder: Path, kafka: Kafka) -> None:
        self.addresses = cluster.addresses
        self.folder = folder
        self.kafka = kafka  # on the plain listener, where anything is allowed
        self._users = iter(USERS[1:])

    def new_user(self) -> str:
        return next(self._users)

    def sign_in(self, user: str = "root", mechanism: str = "PLAIN") -> dict[str, str]:
        """Properties for the SASL_SSL listener."""
        return {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.folder / "ca.pem"),
            "sasl.mechanism": mechanism,
            "sasl.username": user,
            "sasl.password": PASSWORD,
        }

    def grant(self, user: str, arguments: str) -> None:
        """Do what kafka-acls.sh --add does with these arguments."""
        words = shlex.split(arguments)
        (kind, name), *options = zip(words[::2], words[1::2], strict=True)
        pattern = admin.ResourcePattern(
            admin.ResourceType[kind.removeprefix("--").replace("-", "_").upper()],
            name,
            admin.ACLResourcePatternType[
                dict(options).get("--resource-pattern-type", "literal").upper()
            ],
        )
        by_name = {each.name.replace("_", ""): each for each in admin.ACLOperation}
        allow = admin.ACLPermissionType.ALLOW
        acls = [
            admin.ACL(f"User:{user}", "*", by_name[value.upper()], allow, pattern)
            for option, value in options
            if option == "--operation"
        ]
        assert not self.kafka.admin.create_acls(acls)["failed"]
        wait_for(lambda: self.kafka.admin.describe_acls(acls[-1])[0])


def unsigned_token(user: str) -> str:
    """A token that the broker's default validator, meant for tests, accepts."""
    claims = {"sub": user, "iat": int(time.time()), "exp": int(time.time()) + 3600}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + "."


@contextlib.contextmanager
def secured_broker(folder: Path) -> Iterator[SecuredBroker]:
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    server = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    client = authority.issue_cert("client.test", common_name="root")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    (folder / "server.pem").write_bytes(
        _as_pkcs8(server.private_key_pem.bytes()) + server.cert_chain_pems[0].bytes()
    )
    passwords = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
    logins = {
        "plain": f"plain.PlainLoginModule required {passwords}",
        "scram-sha-256": "scram.ScramLoginModule required",
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker"',
    }
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:.*CN=([^,]*).*/$1/",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(logins).upper(),
        **{
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": f"{_MODULES}.{login};"
            for listener in ("sasl_ssl", "sasl_plaintext")
            for mechanism, login in logins.items()
        },
    }
    with (
        Cluster(properties=properties, protocols=["SSL", "SASL_SSL", "SASL_PLAINTEXT"]) as cluster,
        contextlib.closing(Kafka(cluster.bootstrap_servers)) as kafka,
    ):
        for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
            credential = admin.UserScramCredentialUpsertion("root", mechanism, PASSWORD)
            kafka.admin.alter_user_scram_credentials([credential])
        yield SecuredBroker(cluster, folder, kafka)


def _as_pkcs8(key: bytes) -> bytes:
    """The one form of a PEM key that Kafka reads."""

    return serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
