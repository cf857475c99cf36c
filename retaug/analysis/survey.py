"""Scores any model one explanation at a time, with each number of neighbors and random ones."""

from collections.abc import Sequence

import numpy as np

from retaug.analysis import metrics
from retaug.analysis.effects import effects, share_against_effect
from retaug.analysis.experiment import Case, Experiment
from retaug.data.dataset import Dataset, Example
from retaug.errors import RetaugError
from retaug.progress import tracked
from retaug.tasks.explanation import Explanation
from retaug.tasks.inputs import encode
from retaug.tasks.predictor import Predictor, Request

COUNTS, USUAL = (0, 1, 4, 8), 4


def survey(
    model: Predictor, dataset: Dataset, examples: Sequence[Example], counts: Sequence[int] | None
) -> Experiment:
    """The random neighbors, the shares and the effects are those of four neighbors."""
    counts = sorted({0, USUAL, *(COUNTS if counts is None else counts)})
    labels = model.memory.labels
    if unknown := {e.targets[0] for e in examples if labels} - set(labels):
        raise RetaugError(f"There is no label {min(unknown)!r}; use {', '.join(labels)}.")
    outputs: dict[int | str, list[str]] = {"random": [], **{count: [] for count in counts}}
    chances, far, shares, moves = {name: list[list[float]]() for name in outputs}, [], [], []
    for n, example in enumerate(tracked(examples, f"Asking {model.name}")):
        encoded = encode(model.task, model.memory.encoder, dataset.source(example))
        seen: dict[int | str, Explanation] = {
            **{count: model.explain(encoded, Request(read=count)) for count in counts},
            "random": model.explain(encoded, Request(neighbor="random", read=USUAL, seed=n)),
        }
        for name, one in seen.items():
            outputs[name].append(one.output)
            chances[name].append([one.probabilities[label] for label in labels])
        far.append((usual := seen[USUAL]).far_from_memory)
        if usual.retrieved_share is not None:
            own = [usual.retrieved_share] if labels else [t.retrieved_share for t in usual.tokens]
            found = effects(model.knowing([usual.output]), usual)
            shares.append(np.array(own, np.float32))
            moves.append(np.abs([e.probability - e.without_neighbor for e in found], dtype="f"))
    scores, credit, references = {}, {}, [example.targets for example in examples]
    for name, written in outputs.items():
        if labels:
            table = np.array(chances[name], np.float32)
            truth = np.array([labels.index(targets[0]) for targets in references])
            columns = metrics.label_columns(table, truth)
            credit[name] = table[range(len(truth)), truth]
        else:
            columns = metrics.caption_columns(written, references)
            credit[name] = columns["cider"]
        scores[name] = metrics.scores(columns)
    gains = (credit[USUAL] - credit[0]).tolist()
    cases = [
        Case(
            e.origin or e.id, e.input, e.targets, outputs[USUAL][n], outputs[0][n], gains[n], far[n]
        )
        for n, e in enumerate(examples)
    ]
    return Experiment(
        model.name,
        scores[USUAL],
        {count: scores[count] for count in counts},
        {"random": scores["random"]},
        sorted(cases, key=lambda case: case.gain or 0),
        share_against_effect(shares, moves) if shares else {},
    )
