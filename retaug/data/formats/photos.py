"""Turns a photo, however it was saved, into upright sRGB pixels."""

import io
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from retaug.common.errors import RetaugError
from retaug.common.files import digest

register_heif_opener()

SIDE = 224
MAX_PIXELS = 260_000_000
MAX_SIDE = 65_535  # as JPEG's; resizing needs memory by the side, not by the area
MAX_BYTES = 100_000_000
_MOST_DECODED = 32_000_000  # pixels; a larger JPEG is decoded at a half, a quarter or an eighth
# Pillow knows more formats, but some of them (EPS) run other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "HEIF", "AVIF")
SUFFIXES = (
    *(suffix for suffix, form in Image.registered_extensions().items() if form in _FORMATS),
    *(".mpo", ".jif", ".jfi", ".pjpeg", ".pjp", ".jpg_large", ".jpg-large"),  # all are JPEGs
)
# Photos that cannot be read. Most RAW files would pass for a TIFF, and give their small preview.
_RAW_SUFFIXES = (
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".k25",
    ".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl",
    ".sr2", ".srf", ".srw", ".x3f",
)  # fmt: skip
_UNREAD_FORMATS = {
    **dict.fromkeys(_RAW_SUFFIXES, "a camera's RAW file"),
    **dict.fromkeys((".jp2", ".j2k", ".jpf", ".jpx"), "a JPEG 2000 file"),
    **dict.fromkeys((".jxr", ".wdp"), "a JPEG XR file"),
    **dict.fromkeys((".psd", ".xcf"), "an image editor's own file"),
    **dict.fromkeys((".ppm", ".pgm", ".pnm", ".tga", ".exr", ".hdr"), "in a rare image format"),
    ".jxl": "a JPEG XL file",
}
_PHOTO_SUFFIXES = (*SUFFIXES, *_UNREAD_FORMATS)
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.")  # as of damaged metadata, which are not needed
_SRGB = ImageCms.createProfile("sRGB")

PhotoLike = str | Path | bytes | Image.Image | NDArray[Any] | BinaryIO


def is_photo(path: Path) -> bool:
    """Whether the name is a photo's, even of a format that `read_photo` refuses."""
    return path.suffix.lower() in _PHOTO_SUFFIXES


def is_photo_name(value: str) -> bool:
    name = re.sub(r"#\d+$", "", value.strip().lower())
    return "://" not in name and name.endswith(_PHOTO_SUFFIXES)


def read_photo(photo: PhotoLike, name: str = "The file", ground: str = "white") -> Image.Image:
    """The photo, upright and in sRGB.

    `name` stands for raw bytes in messages. The color `ground` shows where it is transparent.
    """
    if isinstance(photo, np.ndarray):
        photo = _from_array(photo)
    if isinstance(photo, Image.Image):
        _check_sides(photo, "The photo")
        return _upright_rgb(photo, "The photo", ground)
    if not isinstance(photo, str | Path | bytes):
        photo = _content(photo)
    name = name if isinstance(photo, bytes) else str(photo)
    if kind := _UNREAD_FORMATS.get(Path(name).suffix.lower()):
        raise RetaugError(f"{name} is {kind}, which cannot be read; export it as a JPEG.")
    too_large = RetaugError(
        f"{name} is larger than {MAX_PIXELS // 10**6} megapixels or {MAX_BYTES // 10**6} MB; "
        "scale it down first."
    )
    try:
        with io.BytesIO(photo) if isinstance(photo, bytes) else Path(photo).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise too_large
        # JPEG's decoder reads a little ahead, and the end mark may be missing.
        source = io.BytesIO(content + bytes(8) if content.startswith(b"\xff\xd8") else content)
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            _check_sides(image, name)
            if image.format in ("JPEG", "MPO"):
                return _upright_rgb(_decoded_jpeg(image), name, ground)
            has_16_bits = image.format == "PNG" and any(
                tile.args == "RGB;16B" for tile in image.tile
            )
            return _upright_rgb(_deep_color(image, source) if has_16_bits else image, name, ground)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except FileNotFoundError as error:
        raise RetaugError(f"{name} does not exist; check the path.") from error
    except UnidentifiedImageError as error:
        raise RetaugError(
            f"{name} is not a photo; use a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF file."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise RetaugError(f"{name} cannot be read ({cause}); save or copy it again.") from error


def squash(photo: Image.Image) -> Image.Image:
    """What the encoders see. Never cropped, because the training photos were not."""
    return photo.resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def photo_id(photo: Image.Image) -> str:
    return digest(squash(photo).tobytes())


def _check_sides(image: Image.Image, name: str) -> None:
    if not 0 < min(image.size) <= max(image.size) <= MAX_SIDE:
        raise RetaugError(
            f"{name} is {image.width:,} by {image.height:,} pixels; a side can have 1 to "
            f"{MAX_SIDE:,}."
        )


def _content(file: BinaryIO) -> bytes:
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", True):
        raise RetaugError("Give a photo as a path, bytes, an image, an array or a file open as rb.")
    with suppress(OSError, AttributeError):  # a stream is read from where it stands
        file.seek(0)
    return file.read(MAX_BYTES + 1)


def _from_array(pixels: NDArray[Any]) -> Image.Image:
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4))
    white = 65535 if pixels.dtype == np.uint16 else 255
    if pixels.dtype.kind in "bf":
        white = 1
    has_numbers = is_picture and pixels.size and pixels.dtype.kind in "biuf"
    if not has_numbers or not 0 <= pixels.min() <= pixels.max() <= white:
        raise RetaugError(
            f"An array of {pixels.dtype} and shape {pixels.shape} is no photo; give (height, "
            "width) or (height, width, 3), in integers from 0 to 255 or floats from 0 to 1."
        )
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if white == 1:
        pixels = np.round(pixels * 255.0).astype(np.uint8)
    return _eight_bits(pixels)


def _eight_bits(pixels: NDArray[Any]) -> Image.Image:
    """The 8 highest bits in use. Cameras and scanners store 8 to 14 bits unscaled in 16."""
    spare = next(bits for bits in (0, 2, 4, 6, 8) if int(pixels.max()) >> bits < 256)
    return Image.fromarray((pixels >> spare).astype(np.uint8))


def _decoded_jpeg(image: Image.Image) -> Image.Image:
    """The JPEG's pixels, at a reduced size if there are very many.

    A fault after the last pixel does no harm. So it is decoded onto a canvas of an odd color,
    whose last pixel then shows whether the decoder got there.
    """
    scale = 2 * (image.width * image.height / _MOST_DECODED) ** 0.5
    if scale > 2:
        image.draft(None, (max(int(image.width / scale), 1), max(int(image.height / scale), 1)))
    canvas = Image.new(image.mode, image.size, 0x030201)
    canvas.info = image.info
    blank = canvas.getpixel((-1, -1))
    image.im = canvas.im
    try:
        image.load()
    except OSError:
        if canvas.getpixel((-1, -1)) == blank:
            raise
        return canvas
    return image


def _deep_color(high: Image.Image, source: BinaryIO) -> Image.Image:
    """A PNG of 16 bits a color. Pillow keeps the high byte, so the low one is read apart."""
    pixels = np.asarray(high, np.uint16) << 8
    with Image.open(source, formats=["PNG"]) as low:
        low.tile = [tile._replace(args="RGB;16L") for tile in low.tile]
        image = _eight_bits(pixels | np.asarray(low))
    image.info = high.info
    return image


def _upright_rgb(image: Image.Image, name: str, ground: str) -> Image.Image:
    if image.mode in ("I", "F"):
        raise RetaugError(f"{name} has 32-bit pixels, whose white is unknown; save it at 8 or 16.")
    image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):  # converting would clip at 255 rather than scale
        image = _eight_bits(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image.convert("RGBA"))
    if profile:
        image = image if image.mode in ("RGB", "CMYK") else image.convert("RGB")
        with suppress(ImageCms.PyCMSError):  # a damaged profile, or one for gray, is ignored
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), _SRGB, outputMode="RGB"
            )
            image = converted or image
    image = image if image.mode == "RGB" else image.convert("RGB")
    image.info.clear()  # or reading it again would apply the profile twice
    return image
