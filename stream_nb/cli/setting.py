"""One setting: its three spellings, and how text from a flag or variable becomes its value."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer
from msgspec import inspect as types

from stream_nb.errors import SettingsError

_METAVARS = {types.IntType: "N", types.FloatType: "NUMBER", types.LiteralType: "CHOICE"}


class Setting:
    """A field of a settings Struct."""

    def __init__(self, field: msgspec.structs.FieldInfo) -> None:
        self.name = field.name
        self.flag = "--" + field.name.replace("_", "-")
        self.variable = "STREAM_NB_" + field.name.upper()
        self.required = field.required
        self.default = None if field.default is msgspec.NODEFAULT else field.default
        self._annotation = field.type
        described = types.type_info(field.type)
        schema = described.extra_json_schema if isinstance(described, types.Metadata) else None
        self.description: str = (schema or {}).get("description", "")
        self._type = _bare(described)

    @property
    def shape(self) -> Literal["switch", "table", "list", "value"]:
        if isinstance(self._type, types.BoolType):
            return "switch"
        if isinstance(self._type, types.DictType | types.StructType):
            return "table"
        return "list" if isinstance(self._type, types.CollectionType) else "value"

    @property
    def choices(self) -> tuple[Any, ...]:
        """The allowed values, or a table's allowed values; empty when any will do."""
        kind = self._type
        if isinstance(kind, types.DictType):
            kind = _bare(kind.value_type)
        return kind.values if isinstance(kind, types.LiteralType) else ()

    @property
    def meaning(self) -> str:
        """The description, and the choices unless it names them all, in Markdown."""
        if all(str(choice) in self.description for choice in self.choices):
            return self.description
        return f"{self.description} One of {', '.join(f'`{choice}`' for choice in self.choices)}."

    def option(self, panel: str) -> Any:
        """The annotation of a Typer parameter that is None when the flag is absent."""
        default = str(self.default).lower() if self.shape == "switch" else str(self.default)
        option = functools.partial(
            typer.Option,
            help=self.meaning,
            rich_help_panel=panel,
            show_default=default if self.default else False,
        )
        if self.shape == "switch":
            return Annotated[bool | None, option(f"{self.flag}/--no-{self.flag[2:]}")]
        if self.shape == "value":
            metavar = _METAVARS.get(type(self._type), "TEXT")
            return Annotated[str | None, option(self.flag, metavar=metavar)]
        metavar = "KEY=VALUE" if self.shape == "table" else "A,B"
        return Annotated[list[str] | None, option(self.flag, metavar=metavar)]

    def from_file(self, value: Any, path: Path | None) -> Any:
        if self.shape == "list" and isinstance(value, str):
            value = [value]
        if isinstance(self._type, types.DictType) and isinstance(value, dict):
            value = value if _holds_tables(self._type) else dict(_dotted(value))
        return self._convert(value, f"{self.name} in {path}")

    def from_variable(self, text: str) -> Any:
        if self.shape == "table" and not text.startswith("{"):
            return self._from_texts(text.split(","), self.variable)
        if self.shape in ("table", "list"):
            return self._from_texts([text], self.variable)
        return self._convert(text, self.variable)

    def from_flag(self, value: bool | str | list[str]) -> Any:
        if isinstance(value, list):
            return self._from_texts(value, self.flag)
        return self._convert(value, self.flag)

    def combine(self, layers: Sequence[Any]) -> Any:
        """The value of a setting given in several places, weakest first."""
        if all(isinstance(layer, dict) for layer in layers):
            return {key: value for layer in layers for key, value in layer.items()}
        return layers[-1]

    def _from_texts(self, texts: Sequence[str], origin: str) -> Any:
        if self.shape == "list":
            return self._convert([item for text in texts for item in _items(text, origin)], origin)
        return self._convert(self.combine([_entries(text, origin) for text in texts]), origin)

    def _convert(self, value: Any, origin: str) -> Any:
        try:
            return msgspec.convert(value, self._annotation, strict=False)
        except msgspec.ValidationError as error:
            # Only a refused choice is echoed: any other value may be a secret.
            allowed = f"; use one of {', '.join(map(str, self.choices))}" if self.choices else ""
            raise SettingsError(f"{origin}: {error}{allowed}") from None


@functools.cache
def settings_of(struct: type[msgspec.Struct]) -> list[Setting]:
    return [Setting(field) for field in msgspec.structs.fields(struct)]


def _bare(kind: types.Type) -> types.Type:
    """`kind` without its description, and without `| None`."""
    if isinstance(kind, types.Metadata):
        return _bare(kind.type)
    if isinstance(kind, types.UnionType):
        options = [option for option in kind.types if not isinstance(option, types.NoneType)]
        return _bare(options[0]) if len(options) == 1 else kind
    return kind


def _holds_tables(table: types.DictType) -> bool:
    value = _bare(table.value_type)
    options = value.types if isinstance(value, types.UnionType) else (value,)
    return any(isinstance(_bare(o), types.DictType | types.StructType) for o in options)


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Undo TOML's nesting of unquoted dotted keys, such as `linger.ms = 5`."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _items(text: str, origin: str) -> list[Any]:
    if text.startswith("["):
        return _json(text, origin)
    return [item.strip() for item in text.split(",") if item.strip()]


def _entries(text: str, origin: str) -> dict[str, Any]:
    if text.startswith("{"):
        return _json(text, origin)
    key, equals, value = text.partition("=")
    if not equals:
        raise SettingsError(f"{origin} takes KEY=VALUE or a JSON object")
    return {key.strip(): value}


def _json(text: str, origin: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise SettingsError(f"{origin}: {error}") from None
