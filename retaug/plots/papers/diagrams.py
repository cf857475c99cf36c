"""The data of the two diagrams: a model's real numbers on one input, and a note on every box."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from retaug.evaluation.results import read_cached
from retaug.explanation import Explanation
from retaug.exposure.discrepancy import Paths, cosine_distance
from retaug.papers import walkthrough
from retaug.papers.published import published_scores
from retaug.plots.style import clipped, data_uri, shrunk
from retaug.readers.base import Array
from retaug.tasks.task import Encoded
from retaug.trained import TrainedModel

Data = dict[str, Any]
Models = Mapping[str, TrainedModel]  # by name

_SHOWN_UNITS = 48  # of a vector in the retrieval diagram
_STATE_UNITS = 25  # of a state in ARNet's
_DOTS = 700  # on the map of the memory
_PHOTO_SIDE = 320


def _note(title: str, equation: str, sentence: str) -> Data:
    """In an equation, _t is a subscript."""
    return {"title": title, "equation": equation, "sentence": sentence}


_FIRST_VALUES = f"The cells are its first {_SHOWN_UNITS} values; gray is negative."
_SHARED_NOTES = {
    "memory": _note(
        "Memory",
        "neighbor = argmin_i ‖ key_i − key ‖",
        "It holds a key for every training example, and finds the one nearest to the input's. The "
        "dots are a map of some of those keys, and the orange one is the neighbor.",
    ),
    "level2": _note(
        "Attention, level 2",
        "b = softmax( u · tanh(W_m x + q) )\nmix = b_1 c + b_2 r",
        "The same query weighs two candidates x: the input's context c and the neighbor's r. The "
        "paper reads these two bars as the model's explanation of itself.",
    ),
}
_NOTES = {
    "photo": {
        **_SHARED_NOTES,
        "input": _note("Photo", "", "The input, squashed to a square as the encoder sees it."),
        "encoder": _note(
            "Encoder",
            "v_1 … v_49 = ResNet(photo)\nkey = mean of the v_i",
            "A pretrained network, which is never trained here, describes each of 49 regions. "
            f"Their mean is the key that stands for the whole photo. {_FIRST_VALUES}",
        ),
        "neighbor": _note(
            "Neighbor",
            "y = the nearest photo's first caption",
            "The model gets only this training example's caption, and never its pixels.",
        ),
        "retrieved": _note(
            "Its vector r",
            "r = W f(y)",
            "f(y) is the mean of the caption's word vectors, each weighted by its norm. A learned "
            f"matrix W makes it as wide as the LSTM. {_FIRST_VALUES}",
        ),
        "cell": _note(
            "First cell state",
            "m_0 = W_0 · mean of the v_i",
            "With this path off, the LSTM starts from the photo alone.",
        ),
        "level1": _note(
            "Attention, level 1",
            "a_i = softmax( w · tanh(W_v v_i + q) )\nc = Σ a_i v_i",
            "The query q comes from the LSTM's last state. It weighs the 49 regions, and their "
            "weighted sum is the context c. The bluest region has the top weight.",
        ),
        "lstm": _note(
            "LSTM",
            "h_t, m_t = LSTM( [word; mix], h_t−1, m_t−1 )",
            "It reads the word before and the mix, and updates its hidden state h and its cell "
            f"state m. {_FIRST_VALUES}",
        ),
        "word": _note(
            "Next word",
            "p = softmax( W_o h_t )",
            "Every word of the vocabulary gets a probability. The likeliest is written, and is fed "
            "back for the next step.",
        ),
    },
    "review": {
        **_SHARED_NOTES,
        "input": _note("Review", "", "The input. The LSTM reads it one word vector at a time."),
        "encoder": _note(
            "Encoder",
            "key = SentenceEncoder(review)",
            "A pretrained network, which is never trained here, gives one vector for the whole "
            f"review. It serves only to find the neighbor. {_FIRST_VALUES}",
        ),
        "neighbor": _note(
            "Neighbor",
            "y = the nearest review's label",
            "The model gets only this training example's label, and never its words.",
        ),
        "retrieved": _note(
            "Its vector r",
            "r = W f(y)",
            "f(y) is the mean word vector of all training reviews with that label. A learned "
            f"matrix W makes it as wide as the LSTM. {_FIRST_VALUES}",
        ),
        "cell": _note("First cell state", "m_0 = 0", "With this path off, the LSTM starts empty."),
        "lstm": _note(
            "LSTM",
            "h_t, m_t = LSTM( word, h_t−1, m_t−1 )",
            "It reads a word, and updates its hidden state h and its cell state m. "
            + _FIRST_VALUES,
        ),
        "level1": _note(
            "Attention, level 1",
            "a_i = softmax( w · tanh(W_v v_i + q) )\nc = Σ a_i v_i",
            "The v are the LSTM's states at the words so far, and the query q comes from the last "
            "one. These are the words with the top weights.",
        ),
        "word": _note(
            "Label",
            "p = softmax( W_o mix )",
            "The model attends once, when the review ends. So each step shows what it would answer "
            "if the review ended at that word.",
        ),
    },
}
_INITIAL_MEMORY = _note(
    "First cell state",
    "m_0 = r",
    "The LSTM starts with the neighbor in its cell state. The paper calls this the initial memory.",
)
_ARNET_NOTES = {
    "arnet": _note(
        "ARNet",
        "ĥ_t−1 = W · LSTM( h_t )\nloss += λ ‖ ĥ_t−1 − h_t−1 ‖²",
        "A second LSTM reads this state, and must recover the one before (the dashed arrow). Its "
        "error makes the decoder keep more of its past. It is thrown away after training, so it "
        "has no numbers to show here.",
    ),
    "firstArnet": _note(
        "ARNet",
        "",
        "It reads the decoder's first state. From the next step on, it must recover the state "
        "before the one that it reads.",
    ),
    "forced": _note("Teacher forcing", "h_t = LSTM( true word_t−1, photo, h_t−1 )", ""),
    "free": _note("Free running", "h_t = LSTM( own word_t−1, photo, h_t−1 )", ""),
    "gap": _note(
        "Distance between the two states",
        "d = 1 − cosine( h_forced, h_free )",
        "It is 0 while both runs have been fed the same words. The paper's d_pw is this distance "
        "between the last states, u and v, averaged over the test photos.",
    ),
}


def retrieval_diagram(models: Models, encoded: Encoded, neighbor_photo: str = "") -> Data:
    """The retrieval paper's model and its three ablations, on a photo or on a short review.

    `models` has the `walkthrough.ABLATIONS` of the input's dataset. `neighbor_photo` is a data URI.
    """
    content = encoded.content
    is_review = isinstance(content, str)
    ablations = walkthrough.ABLATIONS["imdb" if is_review else "flickr8k"]
    explanations = {paths: models[name].explain(encoded) for paths, name in ablations.items()}
    whole = models[ablations[True, True]]
    reads = "review" if is_review else "photo"

    score_note = _note(
        "Test accuracy" if is_review else "Test CIDEr",
        "",
        "The score of these very weights on the whole test split, and the paper's for the same "
        "model. Small differences are chance: the claims below have the intervals.",
    )
    return {
        "figure": "retrieval",
        "name": f"retrieval-{reads}",
        "title": f"The retrieval paper's model on a {reads}",
        "reads": reads,
        "input": {"review": content} if isinstance(content, str) else {"photo": _uri(content)},
        "shownUnits": _SHOWN_UNITS,
        "encoder": {
            "name": encoded.encoder.rpartition("/")[2],
            "key": _rounded(encoded.key[:_SHOWN_UNITS]),
        },
        "memory": _memory(whole, explanations[True, True].neighbors[0].id, reads),
        "neighbor": _neighbor(whole, explanations[True, True]) | {"photo": neighbor_photo},
        "notes": _NOTES[reads] | {"score": score_note},
        "variants": [
            _variant(models[name], explanations[paths], *paths) for paths, name in ablations.items()
        ],
    }


def _variant(
    model: TrainedModel, explanation: Explanation, initial_memory: bool, multi_level: bool
) -> Data:
    is_review = isinstance(explanation.input, str)
    walk = (walkthrough.of_review if is_review else walkthrough.of_caption)(explanation)
    steps = [
        {
            "word": step.word,
            "level1": _rounded(step.level_1, 4),
            "share": step.retrieved_share,
            "hidden": _rounded(step.hidden[:_SHOWN_UNITS]),
            "choices": [[word, round(chance, 4)] for word, chance in step.choices.items()][:5],
        }
        for step in walk.steps
    ]
    shares = [step.retrieved_share or 0 for step in walk.steps]
    without_memory = "= 0" if is_review else "from the photo"
    return {
        "initialMemory": initial_memory,
        "multiLevel": multi_level,
        "name": model.name.partition("/")[2],
        "score": model.scores[model.task.metric],
        "published": published_scores(model.results)[model.task.metric],
        "retrieved": None if walk.retrieved is None else _rounded(walk.retrieved[:_SHOWN_UNITS]),
        "cellState": _rounded(walk.first_cell_state[:_SHOWN_UNITS]),
        "cellFrom": "= r" if initial_memory else without_memory,
        "notes": {"cell": _INITIAL_MEMORY} if initial_memory else {},
        "steps": steps,
        # A review opens on its answer, and a caption where the neighbor has the most say.
        "firstShown": len(steps) - 1 if is_review else int(np.argmax(shares)),
    }


def _memory(model: TrainedModel, neighbor_id: str, reads: str) -> Data:
    """Some of the stored map's points and the neighbor's, each from 0 to 1."""
    points = read_cached(model.card.data.per_encoder("map"))[0]["points"].astype(np.float32)
    dots = points[np.random.default_rng(0).permutation(len(points))[:_DOTS]]
    shown = np.vstack([dots, points[model.memory.row(neighbor_id)]])
    placed = _rounded((shown - shown.min(0)) / np.ptp(shown, axis=0))
    size = f"{len(model.memory):,} training {reads}s"
    return {"dots": placed[:-1], "neighbor": placed[-1], "size": size}


def _neighbor(model: TrainedModel, explanation: Explanation) -> Data:
    neighbor = explanation.neighbors[0]
    content = model.example(neighbor.id)
    described = "" if content.captions or content.text else content.description
    return {
        "distance": neighbor.distance,
        "label": neighbor.label,
        "words": clipped(content.captions[0] if content.captions else content.words, 400),
        "byModel": described and "model-written, in place of its true caption",
    }


def arnet_diagram(models: Models, encoded: Encoded, reference: str) -> Data:
    """The attentive decoder on a photo, fed `reference` and running free, with ARNet and without.

    `models` has the `walkthrough.ARNET_PAIR`.
    """
    content = encoded.content
    assert not isinstance(content, str)
    pair = {side: models[name] for side, name in walkthrough.ARNET_PAIR.items()}
    return {
        "figure": "arnet",
        "name": "arnet",
        "title": "A decoder under teacher forcing and running free, and ARNet",
        "photo": _uri(content),
        "notes": _ARNET_NOTES,
        "models": {
            side: _runs(model, model.paths(model.explain(encoded), reference))
            for side, model in pair.items()
        },
    }


def _runs(model: TrainedModel, paths: Paths) -> Data:
    last_distance = cosine_distance(paths.forced[-1], paths.free[-1])
    return {
        "name": model.name,
        "forced": _states(paths.forced_words, paths.forced, "the true word", "should write"),
        "free": _states(paths.free_words, paths.free, "its own word", "writes"),
        "gaps": _rounded(paths.gaps),
        "facts": [
            ["distance between the last states, u and v, here", f"{last_distance:.3f}"],
            ["its mean over the test photos, the paper's d_pw", f"{model.scores['d_pw']:.3f}"],
            ["CIDEr of its captions, on the test photos", f"{model.scores['cider']:.3f}"],
        ],
    }


def _states(words: list[str], states: Array, source: str, verb: str) -> list[Data]:
    shown = [{"<end>": "(end)", "<unk>": "(rare)"}.get(word, word) for word in words]
    fed = ["the start token", *(f"{source} “{word}”" for word in shown)]
    return [
        {
            "word": word,
            "hidden": _rounded(states[t, :_STATE_UNITS]),
            "sentence": f"Fed {fed[t]}, the decoder {verb} “{word}”. The cells are the first "
            f"{_STATE_UNITS} values of its hidden state; gray is negative.",
        }
        for t, word in enumerate(shown)
    ]


def _uri(photo: Any) -> str:
    return data_uri(shrunk(photo, _PHOTO_SIDE))


def _rounded(values: Array, digits: int = 3) -> list[Any]:
    return list(np.round(values.astype(float), digits).tolist())
