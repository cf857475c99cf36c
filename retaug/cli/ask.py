"""retaug ask"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import retaug
from retaug.cli.csv_file import csv_results
from retaug.cli.options import Csv, Json, agree_to_download, complain, reads_tables, say
from retaug.common import hub
from retaug.common.errors import EncoderError, RetaugError
from retaug.common.files import digest, lock, workspace
from retaug.common.progress import console
from retaug.data.formats.tables import TableOptions
from retaug.questions.logs import Log, read_log
from retaug.questions.task import QUESTIONS

if TYPE_CHECKING:
    from retaug.questions.verdicts import Verdict

_LISTED = 10  # of a log's least supported answers


@reads_tables
def ask(
    question: Annotated[str | None, Argument(show_default=False)] = None,
    *,
    passages: Annotated[
        list[str] | None,
        Option(help="A text, PDF or table, a folder or zip, or a saved memory. Repeat it."),
    ] = None,
    answer: Annotated[str | None, Option(help="Explain this answer, made elsewhere.")] = None,
    file: Annotated[Path | None, Option(help="A log of questions with their passages.")] = None,
    model: Annotated[str, Option(help="hf: and a language model.")] = QUESTIONS.default_model,
    read: Annotated[int | None, Option(help="How many passages it reads; by default 4.")] = None,
    edits: Annotated[str | None, Option(help="Use the memory edits saved under this name.")] = None,
    sentences: Annotated[
        bool, Option("--sentences", help="Also measure the sentences of the passages used.")
    ] = False,
    csv: Csv = None,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Answer a question from your passages, and say which of them the answer rests on."""
    if file and (question or passages or answer or edits or sentences or read is not None):
        raise RetaugError("A log brings its own questions and passages; give --file alone.")
    if not file and not (question and passages):
        raise RetaugError("Give a question and --passages, or a log with --file.")
    with csv_results(csv, ("question", "output", "support"), [file, *(passages or ())]) as add_row:
        log, chosen = file and read_log(file, table), retaug.answerer(reader=model)
        for source in passages or ():
            chosen = chosen.with_memory(source, add=True, table=table)
        for note in chosen.notes:
            complain(note)
        agree_to_download(chosen.name)
        if log:
            failed = _judge(chosen, log, add_row, as_json)
        else:
            chosen = chosen.load_edits(edits) if edits else chosen
            explanation = chosen.explain(str(question), read=read, answer=answer)
            add_row(_report(chosen, explanation, sentences, as_json).row)
    if log and failed:
        raise Exit(1)


def _report(
    model: "retaug.Model", explanation: "retaug.Explanation", sentences: bool, as_json: bool
) -> "Verdict":
    verdict = model.verdict(explanation)
    record = model.sources(explanation).added_to(explanation.to_dict()) | asdict(verdict)
    lines = [verdict.output]
    for one, own in zip(verdict.passages, record["passages"], strict=True):
        lines.append(f"  {one.effect:+z.2f}  {'used' if one.used else '    '}  {one.origin}")
        for (start, end), values in (
            model.sentence_effects(explanation, one.id) if sentences and one.used else ()
        ):
            effect, text = sum(values) / len(values), one.text[start:end]
            own.setdefault("sentences", []).append({"text": text, "effect": effect})
            lines.append(f"      {effect:+z.2f}  {text}")
    if verdict.unsupported:
        lines.append(f"No passage supports: {' '.join(verdict.unsupported)}")
    for line in lines[:1] if as_json else lines:
        say(as_json, record, line)
    if verdict.given:
        complain(verdict.caveat(model.name))
    return verdict


def _judge(
    model: "retaug.Model", log: Log, add_row: Callable[[Mapping[str, object]], None], as_json: bool
) -> bool:
    """Gives whether any row failed. Beside JSON Lines, the summary goes to standard error."""
    from retaug.questions.verdicts import summary

    verdicts = []
    for skipped in log.skipped:
        complain(skipped.note)
    for verdict in _verdicts(model, log):
        verdicts.append(verdict)
        add_row(verdict.row)
        if as_json:
            say(True, asdict(verdict), "")
    found = summary(verdicts)
    lines = [found.text, *(f"  rank {n}: used by {a} of {b}" for n, a, b in found.used_by_rank)]
    lines += ["The least supported:"] if verdicts else []
    for one in sorted(verdicts, key=lambda one: one.support)[:_LISTED]:
        marked = f" (unsupported: {' '.join(one.unsupported)})" if one.unsupported else ""
        lines.append(f"  {one.support:+z5.1f}  {one.where}: {one.question} -> {one.output}{marked}")
    lines += [one.caveat(model.name) for one in verdicts if one.given][:1]
    for line in lines:
        complain(line) if as_json else say(False, {}, line)
    return bool(log.skipped) or len(verdicts) < len(log.rows)


def _verdicts(model: "retaug.Model", log: Log) -> Iterator["Verdict"]:
    """Each is noted in the workspace until the run ends, so that a stopped run can go on."""
    from rich.progress import track

    from retaug.questions.verdicts import Verdict

    versions = metadata.version("retaug"), hub.version(model.name.removeprefix(hub.PREFIX))
    path = workspace() / "runs" / f"ask-{digest(repr((model.name, versions, log.rows)))}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock(path):
        with path.open("a+", encoding="utf-8") as journal:
            journal.seek(0)
            done = {}
            for line in journal:
                with suppress(ValueError, TypeError):  # a kill may have cut it short
                    earlier = Verdict.from_dict(json.loads(line))
                    done[earlier.where] = earlier
            if done:
                complain(f"Going on from a run that stopped after {len(done):,} answers.")
            hidden = not console.is_terminal
            for row in track(log.rows, "Judging", console=console, transient=True, disable=hidden):
                try:
                    if not (verdict := done.get(row.where)):
                        verdict = model.judge(row)
                        print("\n" + json.dumps(asdict(verdict)), end="", file=journal, flush=True)
                    yield verdict
                except EncoderError:
                    raise
                except RetaugError as error:
                    complain(f"{row.where}: {error}")
        path.unlink()
