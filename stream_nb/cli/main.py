"""The `stream-nb` command. Each subcommand imports what is slow to load in its own body."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from stream_nb.cli import check, classify, evaluate, inspect, run, send, snapshot, train
from stream_nb.cli.demo.command import demo
from stream_nb.cli.terminal import say
from stream_nb.errors import StreamNBError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    # Plain tracebacks: the pretty ones can show local variables, and those hold secrets.
    pretty_exceptions_enable=False,
    # Help mentions tables such as [fields], which rich would take for markup.
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)

# The command table, in the order of `--help`.
app.command()(demo)
app.command()(evaluate.evaluate)
app.command()(classify.classify)
app.command()(train.train)
app.command()(inspect.inspect)
app.command()(run.run)
app.command()(check.check)
app.command()(send.send)
app.add_typer(snapshot.app, name="snapshot")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"stream-nb {version('stream-nb')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """An online naive Bayes classifier for event pipelines. Start with `stream-nb demo`."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be in a script the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="stream-nb")
    except StreamNBError as error:
        say(error)
        sys.exit(1)
    except OSError as error:
        if error.strerror is None:
            raise
        say(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
        sys.exit(1)
