"""Where OAUTHBEARER tokens come from: a file, an OIDC endpoint, or AWS's signer for MSK."""

import base64
import json
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from stream_nb.errors import SettingsError
from stream_nb.kafka.clients.errors import AccessError
from stream_nb.kafka.clients.properties import read_secret

TOKEN_FILE = "sasl.oauthbearer.token.file"
_OIDC = "sasl.oauthbearer."
_FILE_REREAD_SECONDS = 60
_ENDPOINT_SECONDS = 10


class Token(NamedTuple):
    value: str
    expires_at: float  # seconds since the epoch


def take_token_source(values: dict[str, str], *, oidc: bool) -> Callable[[], Token] | None:
    """The source that these properties name. Those that describe it are removed from them.

    `oidc` is false for a library that can ask an OIDC endpoint by itself.
    """

    def take(name: str) -> str:
        if name not in values:
            raise SettingsError(f"[kafka] this way of signing in needs {name}")
        return values.pop(name)

    if values.get("sasl.mechanism") == "AWS_MSK_IAM":
        values["sasl.mechanism"] = "OAUTHBEARER"  # how MSK takes IAM from clients other than Java's
        return partial(_from_aws, take("sasl.aws.region"))
    if TOKEN_FILE in values:
        return partial(_from_file, take(TOKEN_FILE))
    if oidc and values.pop(_OIDC + "method", "").lower() == "oidc":
        url, client, secret = (
            take(_OIDC + name) for name in ("token.endpoint.url", "client.id", "client.secret")
        )
        return partial(_from_endpoint, url, client, secret, values.pop(_OIDC + "scope", ""))
    return None


def _from_file(path: str) -> Token:
    return Token(read_secret(TOKEN_FILE, path), time.time() + _FILE_REREAD_SECONDS)


def _from_aws(region: str) -> Token:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise SettingsError("AWS_MSK_IAM needs an extra: pip install 'stream-nb[msk]'") from None
    try:
        token, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # botocore's errors share no base with the signer's own
        raise AccessError(f"cannot sign in to MSK with AWS credentials: {error}") from None
    return Token(token, expires_ms / 1000)


def _from_endpoint(url: str, client: str, secret: str, scope: str) -> Token:
    """The client credentials grant of RFC 6749, section 4.4."""
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    credentials = base64.b64encode(f"{client}:{secret}".encode()).decode()
    try:
        request = urllib.request.Request(url, urllib.parse.urlencode(form).encode())
        request.add_unredirected_header("Authorization", f"Basic {credentials}")
        with urllib.request.urlopen(request, timeout=_ENDPOINT_SECONDS) as response:
            answer = json.load(response)
        return Token(answer["access_token"], time.time() + float(answer.get("expires_in", 0)))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AccessError(f"the OIDC endpoint gave no token: {error}") from None
