"""ARNet: a second LSTM that recovers each decoder state from the next. Used in training only."""

from torch import Tensor, nn


class ARNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.recover = nn.Linear(width, width)

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        """Squared error, summed over units and divided by the real steps, as cross-entropy is.

        hidden is (rows, steps, width), and real (rows, steps). The first step recovers nothing:
        the state before it is no LSTM's output, and is so large that it would take the gradient.
        """
        later = real[:, 1:]
        predicted: Tensor = self.recover(self.lstm(hidden)[0][:, 1:][later])
        return (predicted - hidden[:, :-1][later]).square().sum() / real.sum()
