"""Writes the tables of docs/settings.md from the settings Structs: `make docs`."""

from pathlib import Path

import msgspec

import stream_nb.cli.main  # noqa: F401 (importing the commands declares their settings)
from stream_nb.cli.setting import settings_of
from stream_nb.cli.settings import DECLARED, section_title

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
_HEADING = "## Every setting\n"


def _default(setting):
    if setting.required:
        return "required"
    if setting.default is None or setting.default == ():
        return {"table": "empty table", "list": "empty list"}.get(setting.shape, "unset")
    return f"`{msgspec.json.encode(setting.default).decode()}`"


def _row(setting):
    return f"| `{setting.name}` | {_default(setting)} | {setting.meaning} |\n"


def current_page():
    page = PAGE.read_text().partition(_HEADING)[0] + _HEADING
    for struct in sorted(DECLARED, key=section_title):
        if any(other is not struct and issubclass(other, struct) for other in DECLARED):
            continue
        page += f"\n### {section_title(struct)}\n\n| Name | Default | Meaning |\n|---|---|---|\n"
        page += "".join(map(_row, settings_of(struct)))
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
