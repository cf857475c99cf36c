"""ARNet: a second LSTM that recovers each decoder state from the next. Used in training only."""

import torch
from torch import Tensor, nn


class ARNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.recover = nn.Linear(width, width)

    def forward(self, first: Tensor | None, hidden: Tensor, real: Tensor) -> Tensor:
        """Squared error, summed over units and averaged over real steps.

        hidden is (rows, steps, width), real (rows, steps), and the state before them zero or first.
        """
        first = torch.zeros_like(hidden[:, 0]) if first is None else first
        previous = torch.cat([first[:, None], hidden[:, :-1]], dim=1)
        predicted: Tensor = self.recover(self.lstm(hidden)[0][real])
        return (predicted - previous[real]).square().sum(-1).mean()
