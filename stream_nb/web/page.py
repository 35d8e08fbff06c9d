"""Builds a self-contained page from the files in `static/`."""

import base64
import hashlib
import html
from importlib.resources import files
from typing import Any

import msgspec

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
{body}
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</body>
</html>
"""


def render_page(name: str, title: str, data: Any = None) -> str:
    """`NAME.html` as the body, run by `NAME.js`, with the shared style and charts inlined.

    The script finds `data` as JSON in the element `#data`. The page's policy lets nothing else
    run, and allows requests to its own origin only.
    """
    style = _static("style.css")
    script = _static("charts.js") + _static(f"{name}.js")
    policy = (
        f"default-src 'none'; style-src {_fingerprint(style)}; script-src {_fingerprint(script)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    return _PAGE.format(
        policy=policy,
        title=html.escape(title),
        style=style,
        body=_static(f"{name}.html"),
        # With no "<" in it, no label can close the script element.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        script=script,
    )


def _static(name: str) -> str:
    return (files("stream_nb.web") / "static" / name).read_text(encoding="utf-8")


def _fingerprint(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
