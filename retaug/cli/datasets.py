"""retaug data, retaug audit, retaug export"""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

import retaug
from retaug import hub
from retaug.cli.options import DatasetName, Encoder, Json, reads_tables
from retaug.cli.output import complain, say
from retaug.cli.showing import show
from retaug.data.formats.tables import TableOptions
from retaug.data.sets import flickr8k, habeas
from retaug.data.sets.public import PUBLIC, fetch_public, find_public
from retaug.folders import data_folder
from retaug.store.collections import OWN, collections, read_collection

data = Typer(rich_markup_mode=None)
data.command()(show)


@data.callback(invoke_without_command=True)
def status(context: Context, as_json: Json = False) -> None:
    """Show which datasets are here, or fetch one."""
    if context.invoked_subcommand:
        return
    for name, dataset in PUBLIC.items():
        present = dataset.is_complete()
        how = (
            f"retaug data fetch {name} ({dataset.size})" if dataset.downloads else habeas.HOW_TO_GET
        )
        state = "here" if present else f"not here: {how}"
        record = {"name": name, "present": present, "data_folder": str(data_folder())}
        say(as_json, record | {"terms": dataset.terms}, f"{name:<10} {state}")


@data.command()
def fetch(
    name: Annotated[str, Argument(help="flickr8k, everyday, imdb or pmnist.")],
    as_json: Json = False,
) -> None:
    """Download a dataset into the data folder (RETAUG_DATA)."""
    if (dataset := find_public(name)).downloads:
        complain(dataset.terms)
    fetch_public(name)
    say(as_json, {"name": name, "present": True}, f"{name} is here.")


@data.command()
def encoders(large: Annotated[bool, Option(help="Also SigLIP, which is 813 MB.")] = True) -> None:
    """Download the encoders, so that the shipped models work offline."""
    for name in hub.ENCODERS:
        if large or name != hub.SHARED_ENCODER:
            hub.fetch(name)
    say(False, {}, "The encoders are here.")


@data.command()
def use(folder: Path) -> None:
    """Use a copy of Flickr8k that you already have."""
    flickr8k.use_copy(folder)
    say(False, {}, f"Flickr8k is now read from {folder}.")


@reads_tables
def audit(
    dataset: DatasetName,
    *,
    top: Annotated[int | None, Option(help="List just the N most doubtful labels.")] = None,
    encoder: Encoder = None,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """List doubtful labels, most doubtful first, with duplicates, leaks and outliers."""
    findings = retaug.audit(dataset, encoder=encoder, table=table, top=top)
    for one in findings:
        doubt = "" if one.score is None else f"{one.score:4.0%} "
        say(as_json, asdict(one), f"{doubt}{one.kind:<18} {one.where}: {one.reason}")
    if not as_json:
        counts = Counter(finding.kind for finding in findings)
        print(", ".join(f"{kind}: {count}" for kind, count in counts.items()) or "Nothing found.")


def export(
    dataset: Annotated[str, Argument(help="The part of a model's name before the slash.")],
    destination: Path,
) -> None:
    """Copy a dataset's models into one folder that another installation opens."""
    collection = collections().get(dataset) or read_collection(Path(dataset))
    if collection and collection.source == OWN:
        complain("The export holds your training examples. Mind whom you give it to.")
    say(False, {}, str(retaug.export(dataset, destination)))
