"""What an explanation of a pretrained transformer costs, beside its own `generate`."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import torch

from retaug.api import answerer, wrap
from retaug.bench.measuring import Measurement, in_turns, ratio, timed
from retaug.common import hub
from retaug.data.formats.photos import read_photo
from retaug.data.sets import samples
from retaug.explanation import Explanation
from retaug.pretrained.models import DEFAULTS, HOSTS, pretrained_reader
from retaug.pretrained.protocol import Example
from retaug.pretrained.transformer import Pretrained
from retaug.questions import documents_sample
from retaug.questions.answering import MOST_TOKENS, QuestionAnswerer

_ROUNDS = 3


def pretrained() -> Iterator[Measurement]:
    """Each round has a new input, since answers and encoded photos are remembered."""
    vlm, lm = readers = list[Any](map(pretrained_reader, DEFAULTS))
    captioner, classifier = map(wrap, readers, HOSTS.values())
    photo, turn, last = read_photo(samples.photo_path("coffee")), count(1), list[Explanation]()

    def explain_photo() -> None:
        last[:] = [captioner.explain(photo.rotate(next(turn)))]

    def generate_caption() -> None:
        listed = "".join(text for text, _ in vlm.listed(last[0].context.targets))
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
        yield ratio(name, *in_turns(partial(timed, work), partial(timed, reference), _ROUNDS))


def questions() -> Iterator[Measurement]:
    """Four passages of a usual length. Each round has a new question, as answers are remembered."""
    reader, turn = QuestionAnswerer(Pretrained(hub.ANSWERER)), count(1)
    model, texts = answerer(reader=reader), [one.input for one in documents_sample.PASSAGES]
    passages = [" ".join([text, *[texts[-1]] * 2]) for text in texts[:4]]

    def with_sources() -> None:
        model.sources(
            model.explain(f"{next(turn)}. {documents_sample.QUESTIONS[0]}", passages=passages)
        )

    def bare() -> None:
        examples = [Example(text, "") for text in passages]
        tokens = reader.filled(f"{next(turn)}. {documents_sample.QUESTIONS[0]}", examples).tokens
        _generate(reader, {"input_ids": torch.tensor([tokens])}, MOST_TOKENS)

    times = in_turns(partial(timed, with_sources), partial(timed, bare), _ROUNDS)
    yield ratio("an answer and its sources / the reader's generate", *times)


def _generate(reader: Any, given: Any, tokens: int) -> None:
    reader.pretrained.model.set_attn_implementation("sdpa")
    given = {name: tensor.to(reader.pretrained.model.device) for name, tensor in given.items()}
    reader.pretrained.model.generate(**given, do_sample=False, max_new_tokens=tokens)
