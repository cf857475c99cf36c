"""The commands that keep data: retaug data, memory, audit and export."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

import retaug
from retaug.cli.options import (
    DatasetName,
    Encoder,
    Json,
    agree_to_download,
    complain,
    reads_tables,
    say,
)
from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import atomic, data_folder
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.parsed import Summary
from retaug.data.formats.tables import TableOptions
from retaug.data.sets import flickr8k, habeas
from retaug.data.sets.public import PUBLIC, fetch_public, find_public
from retaug.store import memories
from retaug.store.collections import OWN, collections, read_collection

if TYPE_CHECKING:
    from retaug.own_data.worth import MemoryAudit

_WIDTH = 70  # of a text that is shown
_PLACES = 3  # that are named for each reason to skip a row, and for each harmful entry
_LISTED = 15  # harmful entries


@reads_tables
def show(
    path: Annotated[Path, Argument(help="A table, a folder or an archive.")],
    *,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Show what is read from your data, before anything is trained on it."""
    parsed = parse_dataset(path, table)
    if not as_json:
        for line in _lines(parsed.summary()):
            say(False, {}, line)
        return
    for line in (*parsed.notes, *(skipped.note for skipped in parsed.skipped)):
        complain(line)
    for example in parsed.examples:
        split = parsed.splits.get(example.origin)
        say(True, {"input": example.input, "targets": example.targets, "split": split}, "")


def _lines(summary: Summary) -> Iterator[str]:
    yield f"Task: {summary.task}, with {summary.size:,} examples"
    places = defaultdict(list)
    for where, reason in summary.skipped:
        places[reason].append(where)
    sections = {
        "Columns": summary.columns,
        "Labels": [f"{count:>7,}  {label}" for label, count in summary.labels.items()],
        "Splits": [f"{count:>7,}  {split}" for split, count in summary.splits.items()],
        "Examples": [
            f"{e.origin}: {_short(e.input)} -> {' | '.join(map(_short, e.targets))}"
            for e in summary.examples
        ],
        "Notes": summary.notes,
        "Skipped": [_skipped_line(reason, rows) for reason, rows in places.items()],
    }
    for title, lines in sections.items():
        if lines:
            yield from (f"{title}:", *(f"  {line}" for line in lines))


def _skipped_line(reason: str, places: list[str]) -> str:
    more = "; ..." if len(places) > _PLACES else ""
    return f"{len(places):>7,}  {'; '.join(places[:_PLACES])}{more}: {reason}"


def _short(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."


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
    dataset = find_public(name)
    if dataset.downloads:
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
    test: Annotated[
        Path | None, Option(help="Test cases: labelled texts, or a question and a reference.")
    ] = None,
    model: Annotated[str | None, Option(help="With --test: what reads the data.")] = None,
    cleaned: Annotated[
        Path | None, Option(help="With --test: a new file, with the suggested removals.")
    ] = None,
    save_edits: Annotated[str | None, Option(help="With --test: keep them as edits.")] = None,
    top: Annotated[int | None, Option(help="List just the N worst entries.")] = None,
    encoder: Encoder = None,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """List doubtful labels, duplicates, leaks and outliers; or, with --test, harmful entries."""
    if test:
        if top is not None and top < 1:
            raise RetaugError(f"Cannot list the top {top} rows; ask for at least one.")
        if cleaned and cleaned.exists():
            raise RetaugError(f"{cleaned} exists already; give --cleaned a new name.")
        if model:
            agree_to_download(model)
        audited = retaug.audit(dataset, test=test, model=model, encoder=encoder, table=table)
        _say_worth(audited, top, as_json)
        _keep_removals(audited, cleaned, save_edits)
        return
    if model or cleaned or save_edits:
        raise RetaugError("--model, --cleaned and --save-edits need test cases; add --test.")
    findings = retaug.audit(dataset, encoder=encoder, table=table, top=top)
    for finding in findings:
        doubt = "" if finding.score is None else f"{finding.score:4.0%} "
        text = f"{doubt}{finding.kind:<18} {finding.where}: {finding.reason}"
        say(as_json, asdict(finding), text)
    if not as_json:
        counts = Counter(finding.kind for finding in findings)
        print(", ".join(f"{kind}: {count}" for kind, count in counts.items()) or "Nothing found.")


def _say_worth(audited: "MemoryAudit", top: int | None, as_json: bool) -> None:
    """The entries to remove, the most harmful first, and then the proof."""
    suggested = [entry for entry in audited.entries if entry.remove]
    listed = suggested if as_json else suggested[:_LISTED]
    if top:
        listed = audited.entries[:top]
    if not as_json:
        print(f"To remove: {len(suggested):,} of {len(audited.entries):,} entries.")
    for entry in listed:
        doubt = "" if entry.doubt is None else f"  doubt {entry.doubt:4.0%}"
        label = f" ({entry.label})" if entry.label else ""
        text = f"worth {entry.worth:+z6.2f}{doubt}  {entry.where}{label}: {_short(entry.text)}"
        say(as_json, asdict(entry), text)
        for case in () if as_json else entry.broke[:_PLACES]:
            answers = f"{_short(case.output)}, not {_short(case.truth)}"
            say(False, {}, f"    broke the case in {case.where}: {_short(case.input)} -> {answers}")
    if len(suggested) > len(listed) and not top:
        print(f"... and {len(suggested) - len(listed):,} more, which --top or --json lists.")
    proofs = {
        "Without them:": audited.proof,
        "Without just the disputed labels:": audited.doubt_proof,
    }
    for lead, proof in proofs.items():
        if proof:
            record = asdict(proof) | {"difference": proof.difference._asdict()}
            record |= {"verdict": proof.verdict, "summary": proof.summary}
            say(as_json, {"proof": record}, f"\n{lead}\n{proof.summary}")


def _keep_removals(audited: "MemoryAudit", cleaned: Path | None, edits_name: str | None) -> None:
    if cleaned:
        if cleaned.suffix.lower() != audited.suffix:  # else its name would belie its form
            cleaned = cleaned.with_name(cleaned.name + audited.suffix)
        if cleaned.exists():
            raise RetaugError(f"{cleaned} exists already; give --cleaned a new name.")
        with atomic(cleaned) as draft:
            draft.write_bytes(audited.cleaned())
        complain(f"Wrote {cleaned}. {audited.memory.left_out_of_copy}".strip())
    if edits_name:
        audited.mended.save_edits(edits_name)
        complain(f"Saved the removals; use them with --edits {edits_name}.")


def export(
    dataset: Annotated[str, Argument(help="The part of a model's name before the slash.")],
    destination: Path,
) -> None:
    """Copy a dataset's models into one folder that another installation opens."""
    collection = collections().get(dataset) or read_collection(Path(dataset))
    if collection and collection.source == OWN:
        complain("The export holds your training examples. Mind whom you give it to.")
    say(False, {}, str(retaug.export(dataset, destination)))


memory = Typer(rich_markup_mode=None)


@memory.callback(invoke_without_command=True)
def saved(context: Context, as_json: Json = False) -> None:
    """List the saved memories, or save or delete one."""
    if context.invoked_subcommand:
        return
    for name in retaug.list_memories():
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
