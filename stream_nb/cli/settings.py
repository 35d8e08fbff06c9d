"""Settings from a TOML file, STREAM_NB_* variables and flags; the later of those wins.

A command names the settings Structs it takes and gets a flag for each of their fields:

    @takes_settings(ModelSettings, PipelineSettings)
    def classify(settings: Settings, ...) -> None:
        pipeline = settings.build(PipelineSettings)
"""

import difflib
import functools
import inspect
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import typer

from stream_nb.cli.setting import Setting, settings_of
from stream_nb.errors import SettingsError

S = TypeVar("S", bound=msgspec.Struct)
Command = Callable[..., None]

# Every Struct that some command takes. A file may hold any of their settings, so that a
# service's own file also serves `classify` and `evaluate`.
DECLARED: list[type[msgspec.Struct]] = []


class Settings:
    """The values that the user gave, each already checked against its type."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def given(self, struct: type[msgspec.Struct]) -> dict[str, Any]:
        """Only those of `struct`'s settings that were set explicitly."""
        return {k: v for k, v in self._values.items() if k in struct.__struct_fields__}

    def build(self, struct: type[S], **defaults: Any) -> S:
        """The Struct itself. `defaults` replace its own, and yield to what the user gave."""
        values = defaults | self.given(struct)
        for setting in settings_of(struct):
            if setting.required and setting.name not in values:
                raise SettingsError(
                    f"{setting.name} is required: give {setting.flag}, {setting.variable} "
                    "or the key in the settings file"
                )
        try:
            return struct(**values)
        except ValueError as error:
            raise SettingsError(str(error)) from None


def load_settings(
    settings: Iterable[Setting],
    config: Path | None = None,
    flags: Mapping[str, Any] | None = None,
) -> Settings:
    """Combine the three sources. Tables are merged key by key; anything else is replaced."""
    in_file = _read_file(config) if config else {}
    values: dict[str, Any] = {}
    for setting in settings:
        layers = []
        if setting.name in in_file:
            layers.append(setting.from_file(in_file[setting.name], config))
        if text := os.environ.get(setting.variable):
            layers.append(setting.from_variable(text))
        if flags and flags.get(setting.name) is not None:
            layers.append(setting.from_flag(flags[setting.name]))
        if layers:
            values[setting.name] = setting.combine(layers)
    return Settings(values)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    known = {name for struct in DECLARED for name in struct.__struct_fields__}
    for key, value in document.items():
        if key not in known:
            raise SettingsError(f"{path}: unknown setting {key!r}{_hint(key, value, known)}")
    return document


def _hint(key: str, value: Any, known: Collection[str]) -> str:
    if isinstance(value, dict) and any(name in known for name in value):
        return "; settings stand at the top of the file, not in sections"
    nearest = difflib.get_close_matches(key.lower().replace("-", "_"), known, n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def takes_settings(
    *structs: type[msgspec.Struct], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command its flags, and call it with the result as `settings`.

    The file is the command's own `config` parameter if it has one, and `--config` otherwise.
    `without` names settings that mean nothing to this command.
    """
    DECLARED.extend(struct for struct in structs if struct not in DECLARED)
    options = {
        setting: section_title(struct)
        for struct in structs
        for setting in settings_of(struct)
        if setting.name not in without
    }

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own["settings"]
        added = [_keyword(s.name, s.option(panel)) for s, panel in options.items()]
        if "config" not in own:
            config = typer.Option(metavar="FILE", help="A TOML file of settings.")
            added.insert(0, _keyword("config", Annotated[Path | None, config]))

        @functools.wraps(command)
        def with_settings(**arguments: Any) -> None:
            settings = load_settings(options, arguments["config"], flags=arguments)
            command(settings=settings, **{name: arguments[name] for name in own})

        # Typer reads a command's options from these two attributes.
        parameters = [*own.values(), *added]
        with_settings.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_settings.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_settings

    return decorate


def _keyword(name: str, annotation: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=annotation)


def section_title(struct: type) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", struct.__name__).capitalize()
