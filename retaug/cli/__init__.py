"""Private. The command line. Commands import what they need, so that --help is quick."""

import io
import sys
from importlib import import_module
from typing import NoReturn

import typer

from retaug.cli import serve
from retaug.common.errors import RetaugError


def _prepare(context: typer.Context) -> None:
    """Runs before any command. The app's server imports the subjects by itself."""
    if context.invoked_subcommand != "app":
        import_module("retaug.subjects")


def _commands(only_app: bool) -> typer.Typer:
    """The command line. With `only_app`, it is spared the imports of the other commands."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="See what a model takes from the examples that it retrieves.")(_prepare)
    app.command("app", context_settings={"ignore_unknown_options": True})(serve.serve)
    if only_app:
        return app
    from retaug.cli import ask, datasets, predict, report, site, train

    for command in (
        site.site,
        report.models,
        predict.caption,
        predict.classify,
        predict.comment,
        ask.ask,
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
    app.add_typer(datasets.memory, name="memory")
    return app


def _fail(message: str, code: int) -> NoReturn:
    from retaug.cli.options import complain

    complain(message)
    sys.exit(code)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every letter
    app = _commands(only_app=sys.argv[1:2] == ["app"])
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "retaug", standalone_mode=False))
    except (RetaugError, OSError) as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See: retaug --help", 2)
