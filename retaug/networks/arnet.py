"""ARNet, the Auto-Reconstructor Network: a second LSTM that recovers each state from the next.

    loss = sum_t cross_entropy_t + lambda * sum_t || predicted h(t-1) - h(t-1) ||^2

This module is the second sum, which training/objectives.py weighs by lambda. Its gradient reaches
the decoder, whose states must then keep what came before them.

ARNet serves training only, and is not stored with a model.
"""

from torch import Tensor, nn


class ARNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.recover = nn.Linear(width, width)

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        """The squared error, summed over units and divided by the real steps, as cross-entropy is.

        `hidden` is (rows, steps, width), and `real` (rows, steps) is False at padding. The first
        step recovers nothing: the state before it is no LSTM's output, and is so large that it
        would take most of the gradient.
        """
        recovering = real[:, 1:]
        own_states = self.lstm(hidden)[0]  # at step t, ARNet has read h(t)
        predicted: Tensor = self.recover(own_states[:, 1:][recovering])
        previous = hidden[:, :-1][recovering]  # h(t-1)
        return (predicted - previous).square().sum() / real.sum()
