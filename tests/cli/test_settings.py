import pytest
import typer

from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.errors import SettingsError
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.settings import PipelineSettings


@pytest.fixture
def load(tmp_path):
    """Run a command that takes two Structs, and return what it was given."""

    def load(*flags, toml=None):
        app, seen = typer.Typer(), []

        @app.command()
        @takes_settings(ModelSettings, PipelineSettings)
        def command(settings: Settings):
            seen.append(settings)

        if toml is not None:
            (tmp_path / "settings.toml").write_text(toml)
            flags = (*flags, "--config", str(tmp_path / "settings.toml"))
        app(flags, standalone_mode=False)
        return seen[0]

    return load


def test_nothing_given_means_the_defaults(load):
    settings = load()
    assert settings.given(ModelSettings) == {}
    assert settings.build(PipelineSettings) == PipelineSettings()


def test_flag_beats_variable_beats_file(load, monkeypatch):
    monkeypatch.setenv("STREAM_NB_TOP", "2")
    monkeypatch.setenv("STREAM_NB_ID_FIELD", "variable")
    monkeypatch.setenv("STREAM_NB_LEARN", "true")
    toml = 'top = 1\nid_field = "file"\nlabel_field = "file"'
    assert load("--top", "0", "--no-learn", toml=toml).build(PipelineSettings) == PipelineSettings(
        top=0, id_field="variable", label_field="file", learn=False
    )


def test_tables_merge_key_by_key(load, monkeypatch):
    monkeypatch.setenv("STREAM_NB_FIELDS", "b=number, c=number")
    toml = '[fields]\nlog.level = "category"\nb = "text"'
    settings = load("--fields", "c=ignore", "--fields", '{"d=,": "counts"}', toml=toml)
    assert settings.build(ModelSettings).fields == {
        "log.level": "category",
        "b": "number",
        "c": "ignore",
        "d=,": "counts",
    }


def test_lists_sizes_and_numbers_are_read_from_text(load):
    settings = load(
        *("--classes", "a, b", "--classes", '["c,d"]', "--max-memory", "2 MB"),
        *("--priors", "a=0.25", "--half-life", "100"),
    )
    assert settings.build(ModelSettings) == ModelSettings(
        classes=("a", "b", "c,d"), max_memory=2_000_000, priors={"a": 0.25}, half_life=100
    )


def test_unknown_and_empty_variables_are_ignored(load, monkeypatch):
    monkeypatch.setenv("STREAM_NB_PORT", "tcp://10.0.0.1:80")
    monkeypatch.setenv("STREAM_NB_TOP", "")
    assert load().given(PipelineSettings) == {}


@pytest.mark.parametrize(
    ("flags", "toml", "message"),
    [
        ((), "lable_field = 'y'", "unknown setting 'lable_field'; did you mean 'label_field'"),
        ((), "min-confidence = 0.5", "did you mean 'min_confidence'"),
        ((), "[model]\nalpha = 2", "not in sections"),
        ((), "top = ", "not valid TOML"),
        ((), "top = 'many'", "top in .*settings.toml: Expected `int`"),
        (("--top", "-1"), None, "--top: Expected `int` >= 0"),
        (("--scoring", "plain"), None, "use one of .*weighted"),
        (("--fields", "a=txet"), None, "'txet'.*use one of .*text"),
        (("--fields", "a"), None, "--fields takes KEY=VALUE"),
        (("--config", "absent.toml"), None, "cannot read the settings file absent.toml"),
        (("--max-classes", "1"), None, "max_classes must be"),
    ],
)
def test_a_bad_setting_is_named(load, flags, toml, message):
    with pytest.raises(SettingsError, match=message):
        load(*flags, toml=toml).build(ModelSettings)


def test_a_refused_value_is_not_echoed(load, monkeypatch):
    monkeypatch.setenv("STREAM_NB_PRIORS", "a=hunter2")
    with pytest.raises(SettingsError, match="STREAM_NB_PRIORS") as refusal:
        load()
    assert "hunter2" not in str(refusal.value)
