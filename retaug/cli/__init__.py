"""Private. The command line. Commands import what they need, so that --help is quick."""

import io
import sys

import typer

from retaug.cli import datasets, predict, report, serve, train
from retaug.cli.output import complain
from retaug.errors import RetaugError

app = typer.Typer(
    help="See how recurrent models use their training data.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("app", context_settings={"ignore_unknown_options": True})(serve.serve)
for command in (
    report.models,
    predict.caption,
    predict.classify,
    train.train,
    report.evaluate,
    report.compare,
    train.study,
    datasets.audit,
    train.reproduce,
    report.results,
    datasets.export,
    report.bench,
):
    app.command()(command)
app.add_typer(datasets.data, name="data")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every letter
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "retaug", standalone_mode=False))
    except (RetaugError, OSError) as error:
        complain(str(error))
        sys.exit(1)
    except typer.TyperException as error:
        complain(f"{error.format_message()} See: retaug --help")
        sys.exit(2)
