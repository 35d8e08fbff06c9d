"""Requests to the servers that a test has started."""

import http.client
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families


def fetch(url, path=None, body=None, **headers):
    """(status, text). A body makes it a POST; `_` in a header's name stands for `-`."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)
    try:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path or parts.path, body, named)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape(url):
    """Samples without the common prefix: {"events_total": 3, ("predictions_total", "a"): 1}."""
    samples = {}
    for family in text_string_to_metric_families(fetch(url, "/metrics")[1]):
        for sample in family.samples:
            name = sample.name.removeprefix("stream_nb_")
            samples[(name, *sample.labels.values()) if sample.labels else name] = sample.value
    return samples
