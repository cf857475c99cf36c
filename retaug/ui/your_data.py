"""The Your data page, from top to bottom: bring, check, mend, prove, and train a study.

What it can do follows from what was brought. Entries alone get the audit of their labels. Test
cases alone test any model. With both, each entry gets its worth. With neither, a sample is shown.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import get_args

import streamlit as st

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.layouts import opened
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import read_photo
from retaug.data.formats.tables import Role, TableOptions
from retaug.edits import Edit
from retaug.own_data import SAMPLE_CASES, SAMPLE_ENTRIES
from retaug.own_data.audit import Audit, audit
from retaug.own_data.cases import are_questions, read_both
from retaug.own_data.trial import Proof
from retaug.own_data.vote import VOTE, load_vote
from retaug.own_data.worth import MemoryAudit, audit_memory
from retaug.plots.style import clipped, data_uri, shrunk
from retaug.questions.stored_answers import CARD as ANSWERER
from retaug.questions.task import QUESTIONS
from retaug.tasks import REVIEWS, TASKS
from retaug.training.preparation import own_name
from retaug.ui import (
    access,
    external_models,
    inputs,
    live,
    memory_picker,
    mending,
    navigation,
    pickers,
    query_params,
    session,
    show,
    uploads,
    user_state,
    your_models,
)
from retaug.ui.uploads import Source
from retaug.ui.views import VIEWS

_SIDE_VIEWS = {"studies": your_models.studies, "score": your_models.score}
_DOCUMENTS = (".pdf", ".md", ".docx", ".html", ".htm")
_LISTED = 50  # entries or cases in a box
_ENTRIES = "Your entries: a labelled table, documents, or a zip of captioned photos or Java"
_CASES = "Your test cases: more labelled rows or, for documents, a question and a reference"
_SAMPLE = (
    "Until you bring your own, this is a sample: 100 support messages and 110 test cases, all "
    "model-written. Eight of the messages were given a wrong label on purpose."
)


def draw() -> None:
    side_view = _SIDE_VIEWS.get(query_params.get("view"))
    if side_view:
        navigation.link("your_data", "Check your entries")
        side_view()
        return
    left, right = st.container(key="bring").columns(2, gap="medium", vertical_alignment="bottom")
    with left:
        entries = uploads.source(_ENTRIES, "data")
    with right:
        cases = uploads.source(_CASES, "test")
    with show.problems():
        if cases and are_questions(cases.path, entries.path if entries else None, TableOptions()):
            _documents(entries, cases)
        elif entries:
            _examples(entries, cases)
        elif cases:
            your_models.test_any_model(cases)
        else:
            _sample()
    with show.row():
        navigation.link("your_data", "Score a batch with any model", view="score")
        navigation.link("your_data", "Your studies", view="studies")


# Bring


def _sample() -> None:
    show.notice(_SAMPLE)
    source = Source("the sample", SAMPLE_ENTRIES, user_state.mine().setdefault("work-sample", {}))
    audited = _audited_sample()
    _check_mend_prove(source, audited.memory, audited.memory, audited.labels, audited, _as_text)


@st.cache_resource(show_spinner="Checking the sample (its first use downloads the encoder)")
def _audited_sample() -> MemoryAudit:
    entries, cases = read_both(SAMPLE_ENTRIES, SAMPLE_CASES, TableOptions())
    return audit_memory(load_vote(), entries, cases, lambda done, total: None)


def _documents(entries: Source | None, cases: Source) -> None:
    if not entries:
        show.notice("These test cases are questions. Bring the documents that should answer them.")
        return
    key = ("documents", entries.path.stat().st_mtime_ns)
    if key not in entries.work:
        with st.spinner("Reading"):
            entries.work[key] = QUESTIONS.parse_memory(entries.path, TableOptions())
    passages: ParsedDataset = entries.work[key]
    test = QUESTIONS.parse_examples(cases.path, TableOptions())
    show.notice(f"Read {len(passages.examples):,} passages and {len(test.examples):,} questions.")
    uploads.skipped([*passages.skipped, *test.skipped], passages.notes)
    audited = _audit_with_cases(entries, passages, test)
    if audited:
        _check_mend_prove(entries, passages, passages, None, audited, _as_text)
        your_models.test_folded(audited.model, test, cases)


def _examples(entries: Source, cases: Source | None) -> None:
    """A labelled table, captioned photos or Java."""
    if entries.path.suffix.lower() in _DOCUMENTS:
        show.notice(
            "Documents are checked by test cases. Bring a table with the columns question and "
            "reference, the true answer."
        )
        return
    with st.expander("How your entries are read", expanded=not cases):
        options = uploads.options(entries, entries.path, get_args(Role))
    original = uploads.parse(entries, options)
    dataset, shown = _split(entries, original)
    _what_was_read(original, dataset, folded=bool(cases))
    parsed = uploads.merged_if_wished(entries, original)

    audited = None
    if cases and parsed.has_labels:
        encoding = original.table and original.table.options.encoding  # they may need it too
        with st.expander("How your test cases are read", expanded=bool(encoding)):
            options = uploads.options(cases, opened(cases.path), VIEWS[REVIEWS].columns)
        test = uploads.parse(cases, options)
        uploads.skipped(test.skipped, [])
        audited = _audit_with_cases(entries, parsed, test)
    if audited:
        fixed = _check_mend_prove(entries, original, parsed, audited.labels, audited, shown)
        your_models.test_folded(audited.model, test, cases or entries)
    else:
        labels = None if cases and parsed.has_labels else _audit_alone(entries, original, dataset)
        fixed = _check_mend_prove(entries, original, parsed, labels, None, shown)
    if cases and not parsed.has_labels:  # a caption has no one true answer
        show.section("Test a model", "Any model answers your test cases, from its own memory.")
        your_models.test_any_model(cases)
    with st.expander("Train a study on the mended entries: does retrieval help here?"):
        your_models.start_study(fixed, dataset.name)


def _what_was_read(parsed: ParsedDataset, dataset: Dataset, folded: bool) -> None:
    task = TASKS[parsed.task]
    summary = parsed.summary()
    rows = [
        {
            **_shown(dataset, example),
            task.output_noun.capitalize(): " | ".join(example.targets),
            "Where": example.origin,
        }
        for example in summary.examples
    ]
    with st.expander("What was read", expanded=not folded):
        show.quiet(task.summary(dataset))
        show.lines(summary.columns)
        left, right = st.columns([1, 2]) if summary.labels else (None, st.container())
        if left:
            counts = [{"Label": label, "Examples": n} for label, n in summary.labels.items()]
            left.dataframe(counts, hide_index=True)
        photos = {"Photo": st.column_config.ImageColumn()}
        height = 72 if parsed.photos else None
        right.dataframe(rows, hide_index=True, column_config=photos, row_height=height)
    uploads.skipped(summary.skipped, summary.notes)


def _split(source: Source, parsed: ParsedDataset) -> tuple[Dataset, mending.Shown]:
    """The dataset, made once for each reading; and its examples' cells, as photos are slow."""
    if source.work.get("split", [None])[0] is not parsed:
        with st.spinner("Reading"):
            dataset = TASKS[parsed.task].split(parsed, own_name(source.path.resolve().stem))
        source.work["split"] = parsed, dataset, cache(partial(_shown, dataset))
    _, dataset, shown = source.work["split"]
    return dataset, shown


def _shown(dataset: Dataset, example: Example) -> dict[str, str]:
    if not dataset.photo_folder:
        return _as_text(example)
    with suppress(RetaugError):  # it may have been moved since it was read
        return {"Photo": data_uri(shrunk(read_photo(dataset.source(example)), 128))}
    return {}


def _as_text(example: Example) -> dict[str, str]:
    return {"Example": example.input[:300]}


# Check


def _audit_alone(source: Source, parsed: ParsedDataset, dataset: Dataset) -> Audit | None:
    """Once it was asked for, each way of reading the file gets an audit of its own."""
    if "audits" not in source.work:
        if not st.button("Audit the data", type="primary"):
            return None
        source.work["audits"] = {}
        st.rerun()
    audits: dict[str, Audit] = source.work["audits"]
    reading = uploads.fingerprint(parsed)
    if reading not in audits:
        with st.spinner("Encoding every example", show_time=True):
            audits[reading] = audit(dataset)
    return audits[reading]


def _audit_with_cases(
    source: Source, parsed: ParsedDataset, test: ParsedDataset
) -> MemoryAudit | None:
    task = TASKS[parsed.task]
    cards = external_models.with_ours() | {ANSWERER.name: ANSWERER}
    offered = {name: card for name, card in pickers.ranked(cards, task).items() if card.neighbors}
    with show.row():
        usual = VOTE if parsed.has_labels else ANSWERER.name
        card = pickers.model(offered, "The model that reads them", "reader", usual, width=420)
        weights = getattr(card, "weights_digest", "")
        key = ("worth", card.name, weights, uploads.fingerprint(parsed), uploads.fingerprint(test))
        is_asked = key not in source.work and st.button("Check the entries", type="primary")
    needs_reader = card is ANSWERER and not hub.is_here(hub.ANSWERER)
    if needs_reader and not external_models.offer_download(hub.ANSWERER):
        return None
    model = session.unedited(card)
    if is_asked:
        bar = st.progress(0.0, "Encoding the entries")

        def progress(done: int, total: int) -> None:
            cases = total // 2
            if done >= cases:
                bar.progress(done / total, "Answering the cases again, without the harmful entries")
            elif done % (cases // 100 + 1) == 0:
                bar.progress(done / total, f"Case {done:,} of {cases:,}")

        # A visitor's answers are not for the owner's workspace.
        source.work[key] = audit_memory(model, parsed, test, progress, resumable=access.is_owner())
        st.rerun()
    audited: MemoryAudit | None = source.work.get(key)
    return audited


def _check_mend_prove(
    source: Source,
    original: ParsedDataset,
    parsed: ParsedDataset,
    labels: Audit | None,
    audited: MemoryAudit | None,
    shown: mending.Shown,
) -> ParsedDataset:
    """Gives the entries as they were mended. `parsed` is `original`, perhaps with labels merged."""
    fixed = parsed
    if audited:
        show.section(
            "Which entries do harm?",
            "An entry's worth is how much probability it adds to the true answers, summed over the "
            "test cases. Below 0, it does harm. A row that misleads the other entries is ticked "
            "too. Drop or relabel any row.",
        )
        uploads.skipped([], audited.notes)
    elif labels:
        show.section(
            "Which entries look wrong?",
            "Doubt is the chance that a label is wrong. Drop or relabel any row. With test cases, "
            "you would also see which entries make the answers wrong.",
        )
    if labels or audited:
        fixed = mending.table(source, original, parsed, labels, audited, shown)
    if not audited:
        _offer_cleaned(source, original, fixed)
        return fixed

    edits = audited.edits_to(fixed)
    if parsed.has_labels:
        _offer_cleaned(source, original, fixed)
    else:
        show.download("The passages to remove", partial(audited.cleaned, edits), "passages.csv")
    _broken_cases(audited)
    show.section("Do the answers get better?", "The same cases, before and after the changes.")
    _proofs(source, audited, edits)
    _hand_over(source, audited, edits)
    return fixed


def _offer_cleaned(source: Source, original: ParsedDataset, fixed: ParsedDataset) -> None:
    if not VIEWS[TASKS[fixed.task]].exports_table:
        return
    name = f"{own_name(source.path.resolve().stem)}-cleaned{fixed.suffix}"
    show.download("The cleaned table", partial(fixed.written, original), name)
    show.guarded_cells(fixed.written_cells(original))
    if fixed.left_out_of_copy:
        show.quiet(fixed.left_out_of_copy)


def _broken_cases(audited: MemoryAudit) -> None:
    harmful = [entry for entry in audited.entries if entry.broke][:_LISTED]
    if not harmful:
        return
    show.section(
        "The cases that an entry broke",
        "The view shows the true answer, and what each neighbor adds to it or takes from it.",
    )
    left, right = st.columns(2)
    with left:
        entry = harmful[_pick("Entry", [f"{e.where}: {clipped(e.text, 70)}" for e in harmful])]
    with right:
        broke = entry.broke[:_LISTED]
        case = broke[_pick("Test case", [f"{c.where}: {clipped(c.input, 70)}" for c in broke])]
    show.quiet(f"The model answered “{case.output}”. The true answer is “{case.truth}”.")
    live.view(audited.model, audited.explain(case), steerable=False)


def _pick(label: str, titles: list[str]) -> int:
    """A place in a list. The address cannot hold it, since it has no share in the upload."""
    return int(st.selectbox(label, range(len(titles)), format_func=titles.__getitem__))


# Prove


def _proofs(source: Source, audited: MemoryAudit, edits: list[Edit]) -> None:
    proofs = {"Without the harmful entries": audited.proof}
    if audited.doubt_proof:
        proofs["Without the disputed labels alone"] = audited.doubt_proof
    show.notice(audited.proof.summary)
    if edits and set(edits) != set(audited.edits):
        if source.work.get("proof by hand", [None])[0] != (audited, edits):
            with st.spinner("Answering the cases with your changes"):
                source.work["proof by hand"] = (audited, edits), audited.prove(edits)
        by_hand: Proof = source.work["proof by hand"][1]
        proofs["With your own changes"] = by_hand
        show.notice(by_hand.summary, "warning")
    rows = [
        {
            "The memory": title,
            "Before": proof.before,
            "After": proof.after,
            "Difference": proof.difference.value,
            "95% interval": "({1:+z.3f} to {2:+z.3f})".format(*proof.difference),
            "Fixed": len(proof.fixed),
            "Broken": len(proof.broken),
            "Verdict": proof.verdict,
        }
        for title, proof in proofs.items()
    ]
    scores = dict.fromkeys(("Before", "After"), st.column_config.NumberColumn(format="%.3f"))
    signed = {"Difference": st.column_config.NumberColumn(format="%+.3f")}
    show.table(rows, "proof", column_config=scores | signed)
    changed = [
        {
            "Case": case.input,
            "The memory": title,
            "It is": change,
            "True answer": case.truth,
            "Answer before": case.output,
            "Where": case.where,
        }
        for title, proof in proofs.items()
        for change, cases in (("broken", proof.broken), ("fixed", proof.fixed))
        for case in cases
    ]
    if changed:
        with st.expander("The cases that were fixed and broken"):
            show.table(changed, "fixed-and-broken")


def _hand_over(source: Source, audited: MemoryAudit, edits: list[Edit]) -> None:
    """Makes the entries the user's memory, and the changes their edits, on the other pages."""
    model = audited.model
    page = "edit_memory" if model.labels else "questions"
    label = "Go on in Edit memory" if model.labels else "Ask about the mended documents"
    if not st.button(label, icon=":material/arrow_forward:"):
        return
    collection = model.card.data
    memory_picker.use(collection, replace(audited.memory, notes=[]), source)
    # Earlier edits of these very entries give way, and Undo brings them back.
    documents = memory_picker.edited_set(collection)
    others = [e for e in session.edits(collection, documents) if e.id not in model.memory.rows]
    session.history(collection, documents).append((*others, *edits))
    address = {"model": model.name, "memory": memory_picker.YOURS}
    if model.labels:
        address["dataset"] = collection.name
        wrong = (case for case in audited.cases if not case.right)
        inputs.bring(model.task, next(wrong, audited.cases[0]).input)
    st.switch_page(navigation.page(page), query_params=address)
