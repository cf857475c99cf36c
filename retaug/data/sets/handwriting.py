"""Ten sample digits, each a pen's path, so that they need no download."""

import io

import numpy as np
from PIL import Image, ImageDraw

# Each stroke is x, y, x, y, ... on a sheet of 100 by 100.
STROKES: dict[str, list[tuple[int, ...]]] = {
    "0": [(55, 15, 34, 32, 27, 64, 42, 85, 64, 70, 73, 36, 60, 16, 48, 22)],
    "1": [(58, 14, 52, 48, 44, 86)],
    "2": [(30, 30, 48, 15, 66, 26, 56, 56, 28, 80, 50, 78, 78, 80)],
    "3": [(32, 22, 56, 15, 65, 30, 44, 47), (44, 47, 68, 58, 60, 80, 27, 80)],
    "4": [(38, 15, 27, 52, 46, 56, 74, 50), (66, 16, 62, 52, 57, 87)],
    "5": [(76, 17, 56, 19, 41, 21), (41, 21, 36, 34, 34, 46), (34, 46, 62, 52, 62, 77, 27, 81)],
    "6": [(62, 14, 38, 40, 33, 72, 52, 84, 68, 64, 55, 52, 37, 66)],
    "7": [(26, 22, 50, 20, 72, 20), (72, 20, 57, 52, 43, 87)],
    "8": [(68, 24, 50, 15, 36, 30, 58, 58, 56, 81, 35, 80, 40, 58, 69, 27)],
    "9": [(66, 24, 47, 16, 31, 35, 44, 49, 66, 30), (66, 22, 60, 54, 51, 88)],
}
_SCALE, _PEN = 2, 9


def drawn(digit: str) -> bytes:
    """A PNG, dark on white."""
    from scipy.interpolate import CubicSpline

    sheet = Image.new("L", (100 * _SCALE, 100 * _SCALE), "white")
    pen = ImageDraw.Draw(sheet)
    for stroke in STROKES[digit]:
        points = _SCALE * np.reshape(stroke, (-1, 2))
        path = CubicSpline(np.linspace(0, 1, len(points)), points)
        for x, y in path(np.linspace(0, 1, 200)).tolist():
            pen.circle((x, y), _PEN, fill="black")
    sheet.save(png := io.BytesIO(), "PNG")
    return png.getvalue()
