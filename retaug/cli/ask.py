"""retaug ask"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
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
    from retaug.questions.claims import JudgedSentence
    from retaug.questions.model import Answerer
    from retaug.questions.verdicts import Verdict

_LISTED = 10  # of a log's least supported answers


@reads_tables
def ask(
    question: Annotated[str | None, Argument(show_default=False)] = None,
    *,
    passages: Annotated[
        list[str] | None,
        Option(help="A document or table, a folder or zip, or a saved memory. Repeat it."),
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
    """Answer a question from your passages, and say whether they support the answer."""
    if file and (question or passages or answer or edits or sentences or read is not None):
        raise RetaugError("A log brings its own questions and passages; give --file alone.")
    if not file and not (question and passages):
        raise RetaugError("Give a question and --passages, or a log with --file.")
    with csv_results(csv, ("question", "output", "support"), [file, *(passages or ())]) as add_row:
        log = read_log(file, table) if file else None
        chosen = retaug.answerer(reader=model)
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
    model: "Answerer", explanation: "retaug.Explanation", sentences: bool, as_json: bool
) -> "Verdict":
    """Prints one answer, its judgement, and what it owes to each passage."""
    verdict = model.verdict(explanation)
    record = model.sources(explanation).added_to(explanation.to_dict()) | asdict(verdict)
    lines = [verdict.output, verdict.headline]
    for sentence in verdict.sentences:
        if sentence.status == "unsupported":
            lines += _unsupported_lines(verdict, sentence)
    for passage, in_record in zip(verdict.passages, record["passages"], strict=True):
        mark = "used" if passage.used else "    "
        lines.append(f"  {passage.effect:+z.2f}  {mark}  {passage.origin}")
        if not (sentences and passage.used):
            continue
        for (start, end), values in model.sentence_effects(explanation, passage.id):
            effect = sum(values) / len(values)
            text = passage.text[start:end]
            in_record.setdefault("sentences", []).append({"text": text, "effect": effect})
            lines.append(f"      {effect:+z.2f}  {text}")
    for line in lines[:1] if as_json else lines:
        say(as_json, record, line)
    if verdict.given:
        complain(verdict.caveat(model.name))
    return verdict


def _unsupported_lines(verdict: "Verdict", sentence: "JudgedSentence") -> list[str]:
    lines = [f"  Unsupported: {sentence.text}"]
    if sentence.lacking:
        words = verdict.output.split()
        lacking = (words[place].rstrip(".,;:") for place in sentence.lacking)
        lines.append(f"    in no passage: {', '.join(lacking)}")
    if sentence.nearest:
        nearest = " ".join(sentence.nearest.split())
        lines.append(f"    nearest, in passage {sentence.rank}: {nearest}")
    return lines


def _judge(
    model: "Answerer", log: Log, add_row: Callable[[Mapping[str, object]], None], as_json: bool
) -> bool:
    """Gives whether any row failed. Beside JSON Lines, the summary goes to standard error."""
    complain(log.note)
    for skipped in log.skipped:
        complain(skipped.note)
    verdicts = []
    for verdict in _verdicts(model, log):
        verdicts.append(verdict)
        add_row(verdict.row)
        if as_json:
            say(True, asdict(verdict), "")
    for line in _summary_lines(verdicts, model.name):
        if as_json:
            complain(line)
        else:
            say(False, {}, line)
    return bool(log.skipped) or len(verdicts) < len(log.rows)


def _summary_lines(verdicts: Sequence["Verdict"], reader: str) -> list[str]:
    from retaug.questions.results import what_a_count_is_worth
    from retaug.questions.verdicts import least_supported_first, summary

    summed = summary(verdicts)
    lines = [summed.text, what_a_count_is_worth(reader)]
    if summed.ranks:
        lines.append("How often a passage adds anything to those before it:")
    lines += [f"  passage {rank}: in {adds} of {answers}" for rank, adds, answers in summed.ranks]
    marked = [verdict for verdict in verdicts if verdict.status == "unsupported"]
    if marked:
        lines.append("The least supported first, with their support (below 0, it is lacking):")
    for verdict in sorted(marked, key=least_supported_first)[:_LISTED]:
        lines.append(f"{verdict.support:+z5.1f}  {verdict.where}: {verdict.question}")
        for sentence in verdict.sentences:
            if sentence.status == "unsupported":
                lines += [f"     {line}" for line in _unsupported_lines(verdict, sentence)]
    return lines + [verdict.caveat(reader) for verdict in verdicts if verdict.given][:1]


def _verdicts(model: "Answerer", log: Log) -> Iterator["Verdict"]:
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
                with suppress(ValueError, TypeError, KeyError):  # a kill may have cut it short
                    earlier = Verdict.from_dict(json.loads(line))
                    done[earlier.where] = earlier
            if done:
                complain(f"Going on from a run that stopped after {len(done):,} answers.")
            hidden = not console.is_terminal
            for row in track(log.rows, "Judging", console=console, transient=True, disable=hidden):
                try:
                    verdict = done.get(row.where)
                    if verdict is None:
                        verdict = model.judge(row)
                        print("\n" + json.dumps(asdict(verdict)), end="", file=journal, flush=True)
                    yield verdict
                except EncoderError:
                    raise
                except RetaugError as error:
                    complain(f"{row.where}: {error}")
        path.unlink()
