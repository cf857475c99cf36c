"""retaug memory"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

import retaug
from retaug.cli.options import Json, reads_tables
from retaug.cli.output import say
from retaug.data.formats.tables import TableOptions
from retaug.store import memories

memory = Typer(rich_markup_mode=None)


@memory.callback(invoke_without_command=True)
def saved(context: Context, as_json: Json = False) -> None:
    """List the saved memories, or save or delete one."""
    for name in () if context.invoked_subcommand else memories.names():
        parsed = memories.load(name)
        record = {"name": name, "task": parsed.task, "entries": len(parsed.examples)}
        say(as_json, record, f"{name:<30} {len(parsed.examples):,} entries")


@memory.command()
@reads_tables
def save(
    name: str,
    source: Annotated[Path, Argument(help="Sentences, one to a line, or any data to train on.")],
    *,
    labelled: Annotated[bool, Option(help="The source holds labelled texts.")] = False,
    passages: Annotated[bool, Option(help="The source holds documents to ask about.")] = False,
    table: TableOptions,
) -> None:
    """Keep a memory in the workspace, for --memory NAME and for the app."""
    retaug.save_memory(name, source, labelled=labelled, passages=passages, table=table)
    say(False, {}, f"Saved as {name}.")


@memory.command()
def delete(name: str) -> None:
    """Delete a saved memory."""
    memories.delete(name)
