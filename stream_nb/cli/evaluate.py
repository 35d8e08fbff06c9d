"""`stream-nb evaluate`: will this work on my data?"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_nb.cli.models import OUTPUT_SETTINGS, ModelOption, check_writable, open_model
from stream_nb.cli.reading import FileArgument, InputFile, progress_bar
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import JsonOption, percent, print_json, print_table, printable, say
from stream_nb.errors import StreamNBError
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.files.settings import FileSettings
from stream_nb.pipeline.settings import PipelineSettings

if TYPE_CHECKING:
    from stream_nb.pipeline.evaluation.results import Evaluation

_MATRIX_CLASSES = 8  # a wider matrix does not fit a terminal, so its largest cells are listed
_LISTED_MISTAKES = 15


@takes_settings(PipelineSettings, ModelSettings, FileSettings, without=OUTPUT_SETTINGS)
def evaluate(
    settings: Settings,
    file: FileArgument,
    delay: Annotated[
        int, typer.Option(min=0, metavar="N", help="Learn each label this many events late.")
    ] = 0,
    label_rate: Annotated[
        float, typer.Option(min=0, max=1, metavar="R", help="Learn only this share of the labels.")
    ] = 1.0,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seed for --label-rate.")] = 0,
    as_json: JsonOption = False,
    html: Annotated[
        Path | None, typer.Option(metavar="REPORT", help="Also write a page with charts.")
    ] = None,
    model: ModelOption = None,
) -> None:
    """Score the model on a labelled file: each event is predicted before it is learned."""
    check_writable(html, file)
    source = InputFile(file, settings)
    classifier = open_model(model, settings)
    from stream_nb.pipeline.evaluation.prequential import Prequential

    pipeline = settings.build(PipelineSettings)
    run = Prequential(classifier, pipeline, delay=delay, label_rate=label_rate, seed=seed)
    with progress_bar() as show:
        for chunk in source.chunks(classifier.settings, show, labelled=True):
            source.report(chunk.lines, run.feed(chunk.events))
    if not run.scored:
        raise StreamNBError(source.no_labels())
    result = run.result()
    if html:
        from stream_nb.web.report import render_report

        page = render_report(Path(source.name).name, result, classifier, source.bad_lines)
        html.write_text(page, encoding="utf-8")
    if as_json:
        print_json(result)
    else:
        _print_result(source.name, result)
    if html:
        sys.stdout.flush()
        say(f"wrote {html}")
    source.finish()


def _print_result(name: str, result: "Evaluation") -> None:
    late = f", each {result.delay:,} events late" if result.delay else ""
    print(
        f"{printable(name)}: {result.events:,} events, {result.scored:,} scored, "
        f"{result.learned:,} learned{late}"
    )
    baselines = {"majority class": result.majority, "previous label": result.previous_label}
    print_table(
        ["", "accuracy", "macro-F1", "log loss"],
        [
            [
                "stream-nb",
                percent(result.accuracy),
                f"{result.macro_f1:.3f}",
                f"{result.log_loss:.3f}",
            ],
            *(
                [name, percent(b.accuracy), f"{b.macro_f1:.3f}", ""]
                for name, b in baselines.items()
            ),
        ],
    )
    print_table(
        ["class", "events", "precision", "recall", "F1"],
        [
            [c.name, f"{c.events:,}", percent(c.precision), percent(c.recall), f"{c.f1:.3f}"]
            for c in result.classes
        ],
    )
    _print_confusion([c.name for c in result.classes], result.confusion)
    for finding in result.findings:
        print(f"\nWarning: {printable(finding.message)}")


def _print_confusion(names: list[str], confusion: list[list[int]]) -> None:
    columns = [*names, "(none)"]
    if len(names) <= _MATRIX_CLASSES:
        rows = [
            [name, *map("{:,}".format, row)] for name, row in zip(names, confusion, strict=True)
        ]
        print_table(["true \\ predicted", *columns], rows)
        return
    mistakes = [
        (count, names[true], columns[guess])
        for true, row in enumerate(confusion)
        for guess, count in enumerate(row)
        if count and true != guess
    ]
    worst = sorted(mistakes, key=lambda mistake: -mistake[0])[:_LISTED_MISTAKES]
    rows = [[true, guess, f"{count:,}"] for count, true, guess in worst]
    print_table(["true", "mistaken for", "events"], rows, text_columns=2)
    print("\nThese are the commonest mistakes; --html and --json give the whole matrix.")
