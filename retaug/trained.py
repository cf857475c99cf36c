"""One of retaug's own models, which has an LSTM to look into and a test split to be scored on."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from retaug.analysis.attribution import Attribution, attribute
from retaug.common.errors import RetaugError
from retaug.evaluation.behavior import Behavior, measure_behavior
from retaug.evaluation.evaluator import look_up_test
from retaug.evaluation.results import Results, load_results
from retaug.explanation import Explanation
from retaug.exposure.discrepancy import Paths, own_paths
from retaug.exposure.measuring import Exposure, assess, exposure_of, measured_exposure
from retaug.exposure.recovery import Mistake, own_mistake
from retaug.exposure.sweep import sweep_exposures
from retaug.model import Model
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_generator import generator_of
from retaug.store.cards import Card
from retaug.store.datasets import dataset_of


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Model[LstmReader]):
    """What `load` gives for a shipped model, and `train` for one of your own."""

    card: Card

    # On the test split

    @cached_property
    def results(self) -> Results:
        """The stored results; or, if the memory was changed, results that are measured now."""
        return self._measured() if self.is_changed else load_results(self.card)

    @property
    def scores(self) -> dict[str, float]:
        """The test scores, by metric."""
        return dict(self.results.scores) if self.card.scores else {}

    @property
    def controls(self) -> dict[str, dict[str, float]]:
        """Test scores with other neighbors than the true ones; empty without retrieval."""
        return deepcopy(dict(self._measures.get("controls", {})))

    @property
    def share_against_effect(self) -> dict[str, Any]:
        """How well the retrieved share predicts the neighbors' effect, on test examples."""
        return deepcopy(dict(self._measures.get("share_against_effect", {})))

    @cached_property
    def _measures(self) -> dict[str, Any]:
        if not (self.card.scores and self.card.neighbors):
            return {}
        if self.is_changed:
            return self._measured(full=True).notes
        return self.results.notes

    def _measured(self, full: bool = False) -> Results:
        """Results in place of the stored ones, which are of another memory."""
        if self.card.data.cross_validated:
            raise RetaugError(
                f"{self.name} was trained on all its examples, so with another memory it has no "
                "test split; score it on new data with `retaug evaluate --data`, or "
                "retaug.experiment."
            )
        split = look_up_test(self.card, self, dataset_of(self.card.data))
        measured = assess(self, split, full=full, java=False)
        return replace(
            load_results(self.card),
            name=f"{self.name} with its memory changed",
            scores=measured.scores,
            columns=measured.columns,
            seeds=[measured.columns],
            notes=measured.notes,
        )

    # A classifier

    def attribution(self, explanation: Explanation) -> Attribution:
        """Integrated gradients for each word of a text, and deletion curves that test them."""
        return attribute(self._own(explanation))

    def behavior(self) -> Behavior:
        """Runs the behavioral tests, for a model with the labels negative and positive."""
        return measure_behavior(self)

    # A decoder's exposure bias

    def paths(self, explanation: Explanation, reference: str) -> Paths:
        """A decoder's states when it is fed `reference`, and when it ran free."""
        return own_paths(self._own(explanation), reference)

    def mistake(self, explanation: Explanation, reference: str, place: int, word: str) -> Mistake:
        """What follows when it is fed `reference` with `word` at `place`, counted from 0."""
        return own_mistake(self._own(explanation), reference, place, word)

    def exposure(self) -> Exposure:
        """A decoder's gap and its recovery from a wrong word, over the test split."""
        generator_of(self.reader)  # which refuses a classifier
        return measured_exposure(self.card, self) if self.is_changed else exposure_of(self.card)

    def ladder(self) -> dict[float, Exposure]:
        """The exposure for each lambda of this ARNet's sweep; empty if it had no sweep."""
        if self.is_changed:
            raise RetaugError("The sweep was measured with the model's own memory; load it afresh.")
        return sweep_exposures(self.card)


def trained(model: Model) -> TrainedModel:
    """The same model, for work that needs its test split or its LSTM. Refuses any other."""
    if not isinstance(model, TrainedModel):
        raise no_test_split(model.name)
    return model


def no_test_split(name: str) -> RetaugError:
    return RetaugError(
        f"{name} has no test split; score it by itself, with `retaug evaluate --data` or "
        "retaug.experiment."
    )
