"""Runs a model on the test split: its scores, and everything that the pages show about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from retaug.analysis import controls, discrepancy, effects, metrics, projections, recovery
from retaug.analysis.intervals import Rows
from retaug.analysis.java_metrics import meteor, spice
from retaug.data.dataset import Dataset
from retaug.errors import RetaugError
from retaug.store.arrays import Arrays
from retaug.store.cards import Card
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import Predictor
from retaug.tasks.splits import Split
from retaug.tasks.writer import Writer


@dataclass
class Evaluation:
    columns: Arrays  # a row for each test example
    scores: dict[str, float]
    notes: dict[str, Any] = field(default_factory=dict)
    maps: Arrays = field(default_factory=dict)  # (2 * examples, 2): all u, then all v


def look_up_test(card: Card, model: Predictor, dataset: Dataset) -> Split:
    if dataset.digest != card.data.data_digest:
        raise RetaugError(
            f"The data differ from those that {card.name} was trained on; restore them, or "
            "train the model again."
        )
    return model.look_up(dataset, dataset.test)


def evaluate(
    model: Predictor, dataset: Dataset, split: Split, *, full: bool, java: bool = True
) -> Evaluation:
    """`full` adds the controls, share against effect and maps, and `java` METEOR and SPICE."""
    if isinstance(model, Writer):
        return _captions(model.knowing_inputs(split.examples), dataset, split, full, java)
    assert isinstance(model, Labeler)
    return evaluate_labels([(model, split)], full=full)


def _captions(model: Writer, dataset: Dataset, split: Split, full: bool, java: bool) -> Evaluation:
    outputs = model.captions(split)
    references = [example.targets for example in split.examples]
    u, v = discrepancy.end_states(discrepancy.split_paths(model, split, outputs))
    columns = {
        **metrics.caption_columns(outputs, references),
        **(spice(outputs, references) if java else {}),
        **discrepancy.pair_columns(u, v),
        "mistake_cost": recovery.costs(recovery.split_mistakes(model, split)),
    }
    unseen = np.flatnonzero(dataset.unseen).tolist() if model.task.repeats_targets else []
    scores = metrics.scores(columns) | {"d_mc": discrepancy.mean_centroid(u, v).value}
    scores |= meteor(outputs, references, unseen) if java else {}
    if unseen:
        scores |= metrics.unseen_scores(columns, dataset.unseen)
        scores[f"d_mc{metrics.UNSEEN}"] = discrepancy.mean_centroid(u[unseen], v[unseen]).value
    result = Evaluation(columns, scores, {"outputs": outputs})
    if not full:
        return result
    result.maps = {"umap": projections.umap(discrepancy.unit(np.concatenate([u, v])))}
    if model.target_kind:
        result.notes["controls"] = controls.caption_controls(model, dataset, split, outputs)
    if model.variant.multi_level:
        shares, moves = effects.word_effects(model, split, outputs)
        result.notes["share_against_effect"] = effects.share_against_effect(shares, moves)
    return result


def evaluate_labels(
    parts: Sequence[tuple[Labeler, Split]], *, full: bool, order: Rows | slice = slice(None)
) -> Evaluation:
    """Each model answers its own examples, and `order` arranges them all."""
    found = [_answered(model, split, full) for model, split in parts]
    joined = {name: np.concatenate([one[name] for one in found])[order] for name in found[0]}
    truth, model = joined["truth"], parts[0][0]
    columns = dict(metrics.label_columns(joined["own"], truth))
    result = Evaluation(columns, metrics.scores(columns))
    if full and model.target_kind:
        result.notes["controls"] = {
            name: {
                "accuracy": float(np.mean(joined[name] == truth)),
                "changed": float(np.mean(joined[name] != joined["true"])),
            }
            for name in ("true", "random", "absent", "oracle", "opposite", "copy")
        }
        if model.variant.multi_level:
            both = list(joined["share"][:, None]), list(joined["move"])
            result.notes["share_against_effect"] = effects.share_against_effect(*both)
    return result


def _answered(model: Labeler, split: Split, full: bool) -> Arrays:
    texts = model.texts(split)
    own, shares = model.answers(texts, model.of_rows(split.neighbors))
    found: Arrays = {"own": own, "share": shares, "truth": model.label_numbers(split.examples)}
    if full and model.target_kind:
        absent = model.answers(texts, model.absent(len(texts))).probabilities
        found["move"] = np.take_along_axis(np.abs(own - absent), own.argmax(1)[:, None], 1)
        found |= controls.label_controls(model, split, own, absent)
    return found
