"""Writes synthetic logs.jsonl, as Filebeat would ship them, and corrections.jsonl."""

import json
import random
from pathlib import Path

LINES = {
    "request {} served from the cache": "normal",
    "session {} opened for a user": "normal",
    "disk sd{} failed with an I/O error": "alert",
    "certificate {} has expired": "normal",  # the shipper's rule is wrong: operators correct it
}
rng = random.Random(0)
logs, corrections = [], []
for number, line in enumerate(rng.choices(list(LINES), [5, 3, 1, 1], k=400)):
    event = {
        "@timestamp": f"2026-01-05T10:{number // 60:02}:{number % 60:02}.000Z",
        "agent": {"type": "filebeat", "version": "8.15.0"},
        "host": {"name": f"web-{rng.randrange(4)}"},
        "log": {"offset": number * 80, "file": {"path": "/var/log/app.log"}},
        "message": line.format(rng.randrange(1000)),
    }
    if number < 200:
        event["label"] = LINES[line]
        if "expired" in line:
            corrections.append({"id": f"logs/0/{number}", "label": "alert"})
    logs.append(event)

for name, lines in {"logs": logs, "corrections": corrections}.items():
    Path(f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
