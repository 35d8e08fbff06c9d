"""Writes synthetic readings.jsonl, whose normal temperature drifts, and inspections.jsonl."""

import json
import random
from pathlib import Path

COUNT = 3000
rng = random.Random(0)
readings, inspections = [], []
for number in range(COUNT):
    is_anomaly = rng.random() < 0.1
    drift = 20 * number / COUNT  # in the end, normal is as hot as an anomaly was at first
    reading = {
        "id": number,
        "time": 1_767_600_000 + number,
        "sensor": rng.randrange(5),
        "temperature": round(rng.gauss(60 + drift + 20 * is_anomaly, 2), 1),
        "vibration": round(rng.gauss(1 + 0.6 * is_anomaly, 0.2), 2),
    }
    label = "anomaly" if is_anomaly else "normal"
    if number % 2 == 0:
        reading["label"] = label
    elif number % 25 == 0:
        inspections.append({"id": number, "label": label})
    readings.append(reading)

for name, lines in {"readings": readings, "inspections": inspections}.items():
    Path(f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
