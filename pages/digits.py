from retaug.ui import navigation

navigation.enter(
    "Digits",
    "An LSTM reads a digit's 784 pixels one at a time, in a fixed shuffled order, and names it "
    "from its last state alone. This is ARNet's test of remembering over a long sequence.",
)

from retaug.ui import digits, show

with show.problems():
    digits.draw()
