"""Turns a photo, however it was saved, into upright sRGB pixels."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from retaug.errors import RetaugError
from retaug.files import digest

register_heif_opener()

SIDE = 224
MAX_PIXELS = 120_000_000
MAX_BYTES = 100_000_000
SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".heic", ".heif",
    ".avif",
)  # fmt: skip
# Pillow knows more formats, but some of them (EPS) run other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "HEIF", "AVIF")
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)
_SRGB = ImageCms.createProfile("sRGB")

PhotoLike = str | Path | bytes | Image.Image


def read_photo(photo: PhotoLike, name: str = "The file") -> Image.Image:
    """`name` stands for raw bytes in messages; a path speaks for itself."""
    if isinstance(photo, Image.Image):
        return _upright_rgb(photo, "The photo")
    name = name if isinstance(photo, bytes) else str(photo)
    too_large = RetaugError(
        f"{name} is larger than {MAX_PIXELS // 10**6} megapixels or {MAX_BYTES // 10**6} MB; "
        "scale it down first."
    )
    try:
        if (len(photo) if isinstance(photo, bytes) else Path(photo).stat().st_size) > MAX_BYTES:
            raise too_large
        source = io.BytesIO(photo) if isinstance(photo, bytes) else photo
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            return _upright_rgb(image, name)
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


def _upright_rgb(image: Image.Image, name: str) -> Image.Image:
    if image.mode in ("I", "F"):
        raise RetaugError(f"{name} has 32-bit pixels, whose white is unknown; save it at 8 or 16.")
    image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):  # converting would clip at 255 rather than scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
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
