import re
import shlex

import pytest

from stream_nb.cli.main import app
from stream_nb.cli.setting import settings_of
from stream_nb.cli.settings import DECLARED, load_settings
from stream_nb.pipeline.synthetic import support_messages
from tests.support.settings_page import PAGE, current_page

SETTINGS = [setting for struct in DECLARED for setting in settings_of(struct)]
COMMANDS_PAGE = PAGE.with_name("cli.md").read_text()


def test_the_settings_page_is_current():
    assert PAGE.read_text() == current_page(), "run `make docs`"
    assert all(f"| `{setting.name}` |" in PAGE.read_text() for setting in SETTINGS)


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: setting.name)
def test_a_setting_is_described_unique_and_safe_from_kubernetes(setting):
    assert {other.description for other in SETTINGS if other.name == setting.name} == {
        setting.description or "a description"
    }
    assert not re.search(r"(^|_)(port|service_host)$", setting.name)


def test_the_example_settings_load(tmp_path):
    (tmp_path / "x.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.S)[1])
    settings = load_settings(SETTINGS, tmp_path / "x.toml")
    assert sum(len(settings.given(struct)) for struct in DECLARED) >= 8


def test_every_command_is_listed():
    names = [c.name or c.callback.__name__ for c in app.registered_commands]
    names += [group.name for group in app.registered_groups]
    assert [name for name in names if f"`{name} " not in COMMANDS_PAGE] == []


def test_the_example_commands_run(cli, write_events):
    write_events(support_messages(50), "tickets.csv")
    examples = re.findall(r"^stream-nb (?!demo)([^>\n]+)", COMMANDS_PAGE, re.M)
    assert len(examples) == 5
    for example in examples:
        cli(*shlex.split(example))
