"""`stream-nb inspect`: what a snapshot has learned."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from stream_nb.cli.models import load_model
from stream_nb.cli.terminal import JsonOption, percent, print_json, print_table, printable
from stream_nb.model.settings import ModelSettings

if TYPE_CHECKING:
    from stream_nb.model.describe import Description


def inspect(
    snapshot: Annotated[Path, typer.Argument(metavar="SNAPSHOT", help="A saved model.")],
    words: Annotated[
        int, typer.Option(min=0, max=10_000, metavar="N", help="Telling features for each class.")
    ] = 10,
    as_json: JsonOption = False,
) -> None:
    """Show a model's classes, fields, weights, most telling words, and means and spreads."""
    description = load_model(snapshot).describe(words)
    if as_json:
        print_json(description)
    else:
        _print_description(snapshot, description)


def _print_description(path: Path, model: "Description") -> None:
    print(
        f"{printable(path)}: model_version {model.version:,}, {len(model.classes):,} classes, "
        f"{model.features:,} features, {model.size_bytes / 1e6:,.1f} MB in memory"
    )
    defaults = msgspec.structs.asdict(ModelSettings())
    changed = [
        f"{name} = {msgspec.json.encode(value).decode()}"
        for name, value in msgspec.structs.asdict(model.settings).items()
        if value != defaults[name]
    ]
    print("Settings:", printable(", ".join(changed) or "the defaults"))

    total = sum(c.count for c in model.classes)
    print_table(
        ["class", "labels", "share"],
        [[c.name, f"{c.count:,.0f}", percent(total and c.count / total)] for c in model.classes],
    )
    print_table(
        ["field", "read as", "weight"],
        [[f.name, view, f"{w:.2f}"] for f in model.fields for view, w in f.weights.items()],
        text_columns=2,
    )
    print_table(
        ["class", "field", "most telling", "log ratio"],
        [[c.name, t.field, t.value, f"{t.weight:.2f}"] for c in model.classes for t in c.telling],
        text_columns=3,
    )
    print_table(
        ["field", "class", "values", "mean", "spread (sd)"],
        [
            [f.name, name, f"{n.count:,.0f}", f"{n.mean:.6g}", f"{n.std:.6g}"]
            for f in model.fields
            for name, n in f.numbers.items()
        ],
        text_columns=2,
    )
