"""A digit as the models read it: 28 x 28 pixels, light on dark, in one fixed order."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from retaug.common.errors import RetaugError
from retaug.data.formats.photos import PhotoLike, read_photo

SIDE = 28
PIXELS = SIDE * SIDE
ORDER = np.random.RandomState(0).permutation(PIXELS)  # a stream NumPy keeps
_BOX = 20  # MNIST fits each digit into a square of this side
_WORKING_SIDE = 280
_FAINTEST = 30  # gray levels between ink and paper
_SPARSE = 0.02  # the share of a sheet that a thin pen or a small digit covers
_STROKE = 2.2  # pixels; about the width of MNIST's


def as_text(digit: Image.Image) -> str:
    """An example's input: a character for each pixel, row by row."""
    return digit.convert("L").tobytes().decode("latin-1")


def as_png(text: str) -> bytes:
    png = io.BytesIO()
    Image.frombytes("L", (SIDE, SIDE), text.encode("latin-1")).save(png, "PNG")
    return png.getvalue()


def permuted(text: str) -> NDArray[np.uint8]:
    """A digit's pixels in the order that the models read them."""
    return np.frombuffer(text.encode("latin-1"), np.uint8)[ORDER]


def read_digit(photo: PhotoLike, name: str = "The picture") -> Image.Image:
    """Any picture of one digit, dark on light or light on dark, as MNIST would have it."""
    gray = read_photo(photo, name).convert("L")
    if np.asarray(gray).min() > 255 - _FAINTEST:  # perhaps white ink on a transparent ground
        gray = read_photo(photo, name, "black").convert("L")
    if gray.size == (SIDE, SIDE) and _is_like_mnist(np.asarray(gray)):
        return gray
    levels = np.asarray(ImageOps.contain(_close_up(gray), (_WORKING_SIDE,) * 2), np.float32)
    ink = _ink(levels)
    if ink.max() < _FAINTEST:
        raise RetaugError(f"{name} shows no digit; use dark ink on plain paper, or the reverse.")
    marked = _digit_alone(np.clip(2 * ink / ink.max() - 0.6, 0, 1))
    return Image.fromarray(_centered(_boxed(marked)).round().astype(np.uint8))


def _close_up(gray: Image.Image) -> Image.Image:
    """The inked part of a large, nearly empty sheet, whose lines would fade if it shrank whole."""
    levels = np.asarray(gray, np.int16)
    depth = np.abs(levels - int(np.median(levels[::4, ::4])))
    inked = depth > depth.max() // 2
    if max(gray.size) <= _WORKING_SIDE or depth.max() < 2 * _FAINTEST or inked.mean() > _SPARSE:
        return gray
    coarse, step = _pooled(inked)
    places = np.nonzero(_digit_alone(coarse.astype(np.float32)))
    margin = max(map(np.ptp, places)) // 4 + 2
    box = tuple(slice(step * max(p.min() - margin, 0), step * (p.max() + margin)) for p in places)
    if inked[box].mean() > _SPARSE:
        return Image.fromarray(np.asarray(gray)[box])
    return Image.fromarray(_pooled(inked[box])[0]).convert("L")


def _pooled(inked: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], int]:
    """The sheet at the working size, inked wherever it had ink; and how many pixels became one."""
    step = -(-max(inked.shape) // _WORKING_SIDE)
    for axis, length in enumerate(inked.shape):
        inked = np.logical_or.reduceat(inked, np.arange(0, length, step), axis)
    return inked, step


def _is_like_mnist(levels: NDArray[np.uint8]) -> bool:
    from scipy.ndimage import center_of_mass

    if np.median(levels) or not levels.any():
        return False
    centered = np.abs(np.array(center_of_mass(levels)) - SIDE / 2).max() < 1
    return bool(centered and max(np.ptp(places) for places in levels.nonzero()) > 0.7 * _BOX)


def _ink(levels: NDArray[np.float32]) -> NDArray[np.float32]:
    """How far each pixel is from the paper, which may be lit unevenly."""
    from scipy.ndimage import grey_closing

    edge = np.median(np.concatenate([levels[[0, -1]].ravel(), levels[:, [0, -1]].ravel()]))
    dark_ink = levels if edge - levels.min() > levels.max() - edge else 255 - levels
    rows, columns = np.nonzero(dark_ink < (dark_ink.min() + dark_ink.max()) / 2 + 1)
    box = dark_ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    is_panel = min(box.shape) > 0.6 * max(box.shape) and 0.65 < len(rows) / box.size < 1
    if is_panel and box.size < levels.size:  # a screenshot: the digit has its part paper
        return _ink(255 - box[2:-2, 2:-2]) if min(box.shape) > SIDE else 0 * levels
    widest = (_WORKING_SIDE // 3,) * 2  # of a stroke
    return np.asarray(grey_closing(dark_ink, widest, mode="nearest") - dark_ink)


def _digit_alone(ink: NDArray[np.float32]) -> NDArray[np.float32]:
    """The ink without specks, and without a frame around the digit."""
    from scipy.ndimage import find_objects, label

    parts = label(ink > 0.3, np.ones((3, 3), bool))[0]
    sizes = np.bincount(parts.ravel())[1:]
    boxes = {n + 1: box for n, box in enumerate(find_objects(parts)) if sizes[n] > sizes.max() / 12}
    for number, box in list(boxes.items()):
        part = parts[box] == number
        on_its_edges = part[3:-3, 3:-3].sum() < part.sum() / 2 and part[[0, -1]].mean() > 0.8
        if len(boxes) > 1 and on_its_edges and min(part.shape) > _WORKING_SIDE / 4:
            del boxes[number]
    return np.where(np.isin(parts, list(boxes)), ink, np.float32(0))


def _boxed(ink: NDArray[np.float32]) -> NDArray[np.float32]:
    """The digit fitted into MNIST's box. A thin line is thickened first, or it would fade."""
    from scipy.ndimage import grey_dilation

    marked = _cropped(ink)
    outline = sum(np.abs(np.diff(np.pad(marked, 1), axis=axis)).sum() for axis in (0, 1))
    lacking = int(_STROKE * max(marked.shape) / _BOX - 2.5 * marked.sum() / outline)
    if lacking > 0:
        marked = _cropped(grey_dilation(np.pad(marked, lacking), (lacking + 1,) * 2))
    size = [max(round(_BOX * side / max(marked.shape)), 1) for side in marked.shape]
    small = np.asarray(Image.fromarray(marked).resize((size[1], size[0]), Image.Resampling.BOX))
    return np.asarray(255 * small / small.max(), np.float32)


def _cropped(ink: NDArray[np.float32]) -> NDArray[np.float32]:
    rows, columns = np.nonzero(ink > 0.3)
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _centered(ink: NDArray[np.float32]) -> NDArray[np.float32]:
    """The digit on a sheet of MNIST's size, with its center of mass in the middle."""
    from scipy.ndimage import center_of_mass

    room = SIDE - np.array(ink.shape)
    before = np.clip(np.round(SIDE / 2 - np.array(center_of_mass(ink))), 0, room).astype(int)
    return np.pad(ink, list(zip(before, room - before, strict=True)))
