"""Benchmarks within one process: explaining, prompting, training and searching.

Each is timed beside the least that could do its job, such as the encoder's bare pass.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, islice, pairwise
from typing import Any

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.flop_counter import FlopCounterMode

from retaug.api import answerer, load, wrap
from retaug.bench.inputs import clustered_keys
from retaug.bench.measuring import Measurement, empty_workspace, in_turns, ratio, timed
from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.hub import PHOTO_ENCODER, SHARED_ENCODER, TEXT_ENCODER
from retaug.data.formats.photos import read_photo
from retaug.data.sets import flickr8k, samples
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.pretrained.models import HOSTS, pretrained_reader
from retaug.pretrained.protocol import Example
from retaug.pretrained.transformer import Pretrained, example_pieces
from retaug.questions import documents_sample
from retaug.questions.answering import MOST_TOKENS, QuestionAnswerer
from retaug.readers.lstm_generator import LstmGenerator, generator_of
from retaug.retrieval import encoders
from retaug.retrieval.encoders import device
from retaug.retrieval.keys import LARGE, WITH_FAISS, Keys
from retaug.retrieval.siglip import photo_tower
from retaug.retrieval.vocabulary import PAD
from retaug.store.arrays import load_arrays, save_arrays
from retaug.store.cards import find_card
from retaug.tasks import PHOTOS, REVIEWS
from retaug.tasks.splits import Split
from retaug.training.loop import batches_of_similar_length
from retaug.training.objectives import Writing

_EXPLAINING_ROUNDS = 31


def explain() -> Iterator[Measurement]:
    """What an explanation costs beyond its encoder."""
    photo = read_photo(samples.photo_path("astronaut"))
    review = samples.REVIEWS["mixed"]
    captioner = load(PHOTOS.published_model)
    classifier = load(REVIEWS.published_model)
    other = load("flickr8k/arnet")
    explanation = captioner.explain(photo)
    # The bare passes get their input ready-made: no resizing, no tokenizing.
    resnet = encoders.photo_network(PHOTO_ENCODER)
    minilm = encoders.text_network(TEXT_ENCODER)
    pieces = minilm.tokenizer([review], return_tensors="pt").to(minilm.device)
    whole = partial(captioner.explain, photo)
    everyday = load(PHOTOS.default_model)
    mirrored = ImageOps.mirror(photo)  # a sample's encoding is stored
    siglip = torch.no_grad()(photo_tower(SHARED_ENCODER))
    siglip = partial(siglip, encoders.pixels(SHARED_ENCODER, [mirrored]))
    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "explain a photo / its encoder's bare pass": (
            whole,
            partial(torch.no_grad()(resnet), encoders.pixels(PHOTO_ENCODER, [photo])),
        ),
        "the same for everyday/best": (partial(everyday.explain, mirrored), siglip),
        "the sources of its words / its encoder's bare pass": (
            partial(everyday.sources, everyday.explain(mirrored)),
            siglip,
        ),
        "explain a review / its encoder's bare pass": (
            partial(classifier.explain, review),
            partial(torch.no_grad()(minilm[0].auto_model), **pieces),
        ),
        "swap a photo's neighbor / explain it": (
            partial(captioner.explain, explanation, neighbor="random"),
            whole,
        ),
        "add a variant to Compare / explain the photo": (
            partial(other.explain, explanation),
            whole,
        ),
    }
    for name, (work, reference) in pairs.items():
        yield ratio(
            name, *in_turns(partial(timed, work), partial(timed, reference), _EXPLAINING_ROUNDS)
        )


_PROMPTING_ROUNDS = 3


def pretrained() -> Iterator[Measurement]:
    """A transformer's explanation beside its own `generate`.

    Each round has a new input, since answers and encoded photos are remembered.
    """
    vlm = pretrained_reader(hub.CAPTIONER)
    lm = pretrained_reader(hub.CLASSIFIER)
    captioner, classifier = map(wrap, (vlm, lm), HOSTS.values())
    photo = read_photo(samples.photo_path("coffee"))
    turn = count(1)
    last: list[Explanation] = []  # the latest explanation, whose prompt the reference is given

    def explain_photo() -> None:
        last[:] = [captioner.explain(photo.rotate(next(turn)))]

    def generate_caption() -> None:
        captions = [example.target for example in last[0].context.targets]
        listed = "".join(text for text, _ in example_pieces(captions, "\n"))
        text = vlm.chat(True).replace("{examples}", listed)
        given = vlm.processor(text=text, images=[last[0].input], return_tensors="pt")
        _generate(vlm, given, len(vlm.tokenizer.encode(f" {last[0].output}")))

    def explain_review() -> None:
        lm.pretrained.last_read = None  # `generate` shares nothing with the prompt before it
        last[:] = [classifier.explain(f"{next(turn)}. {samples.REVIEWS['mixed']}")]

    def generate_label() -> None:
        tokens = lm.filled(last[0].input, last[0].context.targets, classifier.labels).tokens
        _generate(lm, {"input_ids": torch.tensor([tokens])}, 1)

    def swap() -> None:
        captioner.explain(last[0], neighbor="random", read=4, seed=next(turn))

    pairs = {
        "explain a review with SmolLM2 / its generate": (explain_review, generate_label),
        "explain a photo with SmolVLM / its generate": (explain_photo, generate_caption),
        "swap its neighbors / its generate": (swap, generate_caption),
    }
    for name, (work, reference) in pairs.items():
        yield ratio(
            name, *in_turns(partial(timed, work), partial(timed, reference), _PROMPTING_ROUNDS)
        )


def questions() -> Iterator[Measurement]:
    """The time to answer from four passages of a usual length.

    Each round has a new question, because answers are remembered.
    """
    reader = QuestionAnswerer(Pretrained(hub.ANSWERER))
    turn = count(1)
    model = answerer(reader=reader)
    texts = [passage.input for passage in documents_sample.PASSAGES]
    passages = [" ".join([text, *[texts[-1]] * 2]) for text in texts[:4]]

    def with_sources() -> None:
        model.sources(
            model.explain(f"{next(turn)}. {documents_sample.QUESTIONS[0]}", passages=passages)
        )

    def bare() -> None:
        examples = [Example(text, "") for text in passages]
        tokens = reader.filled(f"{next(turn)}. {documents_sample.QUESTIONS[0]}", examples).tokens
        _generate(reader, {"input_ids": torch.tensor([tokens])}, MOST_TOKENS)

    times = in_turns(partial(timed, with_sources), partial(timed, bare), _PROMPTING_ROUNDS)
    yield ratio("an answer and its sources / the reader's generate", *times)


def _generate(reader: Any, given: Any, tokens: int) -> None:
    reader.pretrained.model.set_attn_implementation("sdpa")
    given = {name: tensor.to(reader.pretrained.model.device) for name, tensor in given.items()}
    reader.pretrained.model.generate(**given, do_sample=False, max_new_tokens=tokens)


_BATCHES = 8
_TRAINING_ROUNDS = 3
Losses = Callable[[], Iterator[Tensor]]


def train() -> Iterator[Measurement]:
    """The captioner's training against a textbook loop over the same network and examples."""
    card = find_card(PHOTOS.published_model)
    dataset = flickr8k.read()
    recipe = card.recipe
    model = Model.of(card)
    random = np.random.default_rng(0)
    reader = generator_of(model.reader)
    reader.network.to(device()).requires_grad_().train()
    optimizer = torch.optim.AdamW(reader.network.parameters(), recipe.rate, fused=True)
    # The first batches of a real epoch, so that only their photos need encoding.
    lengths = [reader.references(example.targets).shape[1] for example in dataset.train]
    first = batches_of_similar_length(lengths, recipe.batch, random)[:_BATCHES]
    split = model.look_up(dataset, [dataset.train[row] for rows in first for row in rows])
    objective = Writing(Model(model.card, model.retriever, reader), split, split, recipe)
    captions = [(row, text) for row, photo in enumerate(split.examples) for text in photo.targets]

    def ours() -> Iterator[Tensor]:
        ends = np.cumsum([len(rows) for rows in first])
        return (objective.loss(range(*pair), 0) for pair in pairwise([0, *ends]))

    def textbook() -> Iterator[Tensor]:
        batches = np.array_split(random.permutation(len(captions)), _BATCHES)  # as large as ours
        return (_textbook_loss(reader, split, [captions[n] for n in batch]) for batch in batches)

    def epoch(losses: Losses) -> None:
        for loss in losses():
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(reader.network.parameters(), recipe.clip)
            optimizer.step()

    def arithmetic(losses: Losses) -> int:
        with FlopCounterMode(display=False) as counter:
            epoch(losses)
        return int(counter.get_total_flops())

    times = in_turns(
        lambda: timed(lambda: epoch(ours)), lambda: timed(lambda: epoch(textbook)), _TRAINING_ROUNDS
    )
    fast, slow = (len(captions) / seconds for seconds in times)
    values = {"captions a second": fast, "reference": slow, "times faster": fast / slow}
    values["times less arithmetic"] = arithmetic(textbook) / arithmetic(ours)
    yield Measurement("train the captioner / a textbook loop", values)


def _textbook_loss(reader: LstmGenerator, split: Split, batch: Sequence[tuple[int, str]]) -> Tensor:
    """The loss as a textbook computes it: one caption a row, padded to the batch's longest."""
    rows = [row for row, _ in batch]
    words = reader.references([text for _, text in batch])
    features = reader.tensor(split.features.take(rows)).float()
    retrieved = reader.retrieved(reader.targets(split.memory, split.neighbors[rows]))
    scores = reader.network.emit(reader.network(features, retrieved, words[:, None]).hidden)
    return cross_entropy(scores.flatten(0, 2), words.flatten(), ignore_index=PAD)


_KEYS = 1_000_000
_QUERIES = 200
_SINGLE = 10  # queries that are timed one by one
_K = 10


def search() -> Iterator[Measurement]:
    """The approximate index against exact search, on a million synthetic keys."""
    if not WITH_FAISS:
        raise RetaugError("On macOS every search is exact, so there is nothing to compare.")
    import faiss

    vectors, queries = np.split(clustered_keys(_KEYS + _QUERIES), [_KEYS])
    fresh = iter(queries)

    def one_by_one(find: Callable[..., object]) -> float:
        return timed(lambda: [find(query[None]) for query in islice(fresh, _SINGLE)]) / _SINGLE

    def together(find: Callable[..., object]) -> float:
        return timed(lambda: find(queries)) / _QUERIES

    with empty_workspace() as folder:
        path = folder / "keys.safetensors"
        save_arrays(path, {"keys": vectors})
        keys = Keys(load_arrays(path, mapped_from=LARGE)[0]["keys"])
        indexed = partial(keys.nearest, k=_K)
        exact = partial(faiss.knn, xb=keys[:], k=_K)
        building = timed(lambda: indexed(queries[:1]))
        yield Measurement(f"index {_KEYS:,} synthetic, clustered keys", {"seconds": building})
        recall = (indexed(queries)[1][:, :, None] == exact(queries)[1][:, None]).any(2).mean()
        for name, way in (("one query", one_by_one), (f"{_QUERIES} at once", together)):
            seconds, reference = in_turns(partial(way, indexed), partial(way, exact), 1)
            values = {
                "seconds": seconds,
                "reference": reference,
                "times faster": reference / seconds,
            }
            yield Measurement(f"search them, {name} / exact", values | {"recall@10": float(recall)})
