"""Writes synthetic examples.jsonl, messages.jsonl and feedback.jsonl."""

import json
import random
from pathlib import Path

COMMON = "the you to for now today please your a and"
WORDS = {
    "ham": "lunch meeting notes tomorrow thanks call home dinner draft train",
    "spam": "win prize free cash claim urgent offer pills winner bonus",
    "new spam": "crypto wallet airdrop token doubled mining",  # not among the examples
}
rng = random.Random(0)


def text(kind: str) -> str:
    return " ".join(rng.choices(COMMON.split(), k=3) + rng.choices(WORDS[kind].split(), k=5))


labels = rng.choices(["ham", "spam"], [4, 1], k=300)
kinds = rng.choices(list(WORDS), [7, 2, 1], k=200)
files = {
    "examples": [{"text": text(label), "label": label} for label in labels],
    "messages": [{"id": f"m-{n}", "text": text(kind)} for n, kind in enumerate(kinds)],
    "feedback": [
        {"id": f"m-{n}", "label": "ham" if kind == "ham" else "spam"}
        for n, kind in enumerate(kinds)
        if kind == "new spam" or (kind == "ham" and n % 4 == 0)
    ],
}
for name, lines in files.items():
    Path(f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
