"""LSTM-A5 (Yao and others, 2017): the photo comes first, and its attributes join every word."""

from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.attributes import WithAttributes
from retaug.networks.config import NetworkConfig
from retaug.networks.stepwise import Advanced, Lstm, State, in_every_row

_GAIN = 3  # most probabilities are near 0, and would be lost beside the word's embedding


class LstmA5(WithAttributes):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.embed_attributes = nn.Linear(len(self.detector.counted), config.width, bias=False)
        self.lstm = Lstm(config.width, config.width)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo, probabilities = self.detected(source, retrieved)
        usual = self.detector.weights[:, -1]  # its bias: the share of photos that have each word
        attributes = self.embed_attributes(_GAIN * (probabilities - usual))[:, None]
        return State((attributes,), in_every_row(self.lstm(photo), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        new = self.lstm(word + state.given[0], state.recurrent)
        return new, new.hidden, {}


NETWORK = LstmA5
