"""Texts and photos as people have them."""

import io
import runpy
import struct
import warnings
import zlib
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageCms

from retaug import RetaugError
from retaug.data import text
from retaug.data.formats import photos
from retaug.data.formats.photos import read_photo


def test_reviews_keep_sentence_marks_and_captions_drop_them():
    sentence = "It ISN\u2019T a t-shirt,<br />it's $5!"
    assert text.tokenize(sentence, "review") == [
        "it",
        "isn't",
        "a",
        "t",
        "shirt",
        ",",
        "it's",
        "5",
        "!",
    ]
    assert text.tokenize(sentence, "caption") == [
        "it",
        "is",
        "n't",
        "a",
        "t-shirt",
        "it",
        "'s",
        "5",
    ]


@pytest.mark.parametrize(
    "spelling", ["Café\r\nit's", "Café\rit's", "Cafe\u0301<BR>it\u2019s ", "CAFÉ  it's"]
)
def test_one_text_has_one_id(spelling):
    assert text.text_id(spelling) == text.text_id("café\nit's") != text.text_id("cafe its")


def test_spans_point_into_the_text():
    sentence = "İyi film 🎬, 很好"
    assert [sentence[s.start : s.end] for s in text.spans(sentence, "review")] == [
        "İyi",
        "film",
        "🎬",
        ",",
        "很好",
    ]


@pytest.mark.parametrize("empty", ["", " \n", "?!...", "<br />", "___", "🎬"])
def test_a_text_needs_a_word(empty):
    with pytest.raises(RetaugError, match="no words"):
        text.checked(empty)


@pytest.mark.parametrize(
    ("typed", "tokens"),
    [
        ("I didn\u00b4t, won`t `go`", "i didn't , won't go"),
        ("👍🏽👍", "👍 👍"),
        ("Fine\u2764\ufe0f", "fine \u2764"),
        ("Dull (https://a.example/best-films?q=perfect), skip", "dull 🔗 , skip"),
        ("See www.best.example. Or [this](example.org/great)!", "see 🔗 . or this 🔗 !"),
        ("Good.Bad/ugly and/or 8/10", "good . bad ugly and or 8 10"),
    ],
)
def test_what_a_model_gets_of_a_typed_review(typed, tokens):
    assert text.tokenize(text.checked_review(typed), "review") == tokens.split()


def test_emoji_get_a_warning_and_a_link_does_not():
    assert text.emoji_warning("The plot was 😍")
    assert not text.emoji_warning(text.checked_review("Café, see https://a.example/b"))


def test_a_copied_name_is_spelt_as_its_entry_spells_it():
    entries = ["An O'Malley 2.5 oz iPhone case, by Zorblax."]
    found = text.respelled("an o malley 2 5 oz iphone case and 2 cats by zorblax", entries)
    assert found == "an O'Malley 2.5 oz iPhone case and 2 cats by Zorblax"


def test_an_endless_text_is_refused():
    with pytest.raises(RetaugError, match="5,000,000 or fewer"):
        text.checked("a" * (text.MAX_CHARACTERS + 1))


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("didn&#39;t &amp;#x27;go&rsquo;&lt;br /&gt;R&amp;D", "didn't 'go'\nR&D"),
        ("a?b=1&copy=2 &notable; AT&T", "a?b=1&copy=2 &notable; AT&T"),
        ("one_x000D_\ntwo", "one\ntwo"),
        ("half \ud83d", "half ?"),
    ],
)
def test_escapes_become_their_characters(typed, read):
    assert text.checked(typed) == text.checked(read) == read


@pytest.mark.parametrize("style", ["caption", "review", "comment"])
def test_a_word_keeps_its_marks(style):
    words = ["फिल्म", "अच्छी", "நல்ல", "ดีมาก"]
    assert text.tokenize(" ".join(words), style) == words


def test_scripts_without_spaces_get_a_warning():
    assert text.script_warning("这部电影很好看") and text.script_warning("หนังเรื่องนี้ดีมาก")
    assert not text.script_warning("这部 电影 很 好看, फिल्म अच्छी है")


@pytest.mark.parametrize(("ends", "kept"), [((1, 2), "ade"), ((2, 0), "ab"), ((4, 4), "abcde")])
def test_only_the_ends_can_be_kept(ends, kept):
    assert text.tokenize("a b c d e", "review", ends) == list(kept)
    assert [s.start for s in text.spans("a b c d e", "review", ends)] == [
        2 * "abcde".index(word) for word in kept
    ]


def saved(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


@pytest.fixture
def clean():
    """Gray, so that every mode can hold it; bright in one corner, so that a turn shows."""
    pixels = np.full((32, 48), 60, np.uint8)
    pixels[:16, :16] = 255
    return Image.fromarray(pixels).convert("RGB")


def rotated(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.rotate(90, expand=True), "PNG", exif=exif)


def transparent(image):
    pixels = np.array(image.convert("RGBA"))
    pixels[:16, :16] = 0  # black, but see-through
    return saved(Image.fromarray(pixels), "PNG")


def deep_color(image, scale):
    """Pillow writes no 16-bit color."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.asarray(image, int) * scale)
    head = b"IHDR" + struct.pack(">2I5B", *image.size, 16, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (head, b"IDAT" + zlib.compress(rows), b"IEND")
    )


def deep_gray(image, scale):
    return saved(Image.fromarray(np.asarray(image.convert("L"), np.uint16) * scale), "PNG")


FORMS = {
    **{
        f"{bits} bits in {deep.__name__}": partial(deep, scale=2 ** (bits - 8))
        for bits in (8, 12, 16)
        for deep in (deep_gray, deep_color)
    },
    "an array": np.asarray,
    "floats": lambda image: np.asarray(image) / 255,
    "an open file": lambda image: io.BytesIO(saved(image, "PNG")),
    "rotated": rotated,
    "transparent": transparent,
    "gray": lambda image: saved(image.convert("L"), "PNG"),
    "palette": lambda image: saved(image.quantize(), "PNG"),
    "16-bit": lambda i: saved(Image.fromarray(np.asarray(i.convert("L"), np.uint16) * 257), "PNG"),
    "cmyk": lambda image: saved(image.convert("CMYK"), "JPEG", quality=100),
    "animated": lambda i: saved(i, "GIF", save_all=True, append_images=[Image.new("RGB", i.size)]),
    **{form: lambda i, form=form: saved(i, form, quality=100) for form in ("HEIF", "WEBP", "AVIF")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_pixels(clean, form):
    read = read_photo(FORMS[form](clean))
    assert (read.mode, read.size) == ("RGB", clean.size)
    assert np.abs(np.asarray(read, int) - np.asarray(clean, int)).mean() < 1.5


def test_a_color_profile_is_applied_once():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    stored = Image.new("RGB", (4, 4), (200, 100, 0))
    read = read_photo(saved(stored, "PNG", icc_profile=swapped))
    assert read.getpixel((0, 0)) == pytest.approx((0, 100, 200), abs=1)
    assert read_photo(read).tobytes() == read.tobytes()
    assert read_photo(saved(stored, "PNG", icc_profile=b"damaged")).tobytes() == stored.tobytes()


def test_a_phone_shot_of_50_megapixels_gives_what_a_small_copy_does(clean):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = clean.rotate(90, expand=True).resize((5760, 8640), Image.Resampling.NEAREST)
    read = read_photo(saved(sideways, "JPEG", exif=exif))
    large, small = (np.asarray(photos.squash(photo), int) for photo in (read, clean))
    assert read.size == (4320, 2880) and np.abs(large - small).mean() < 1.5


def test_a_common_phone_shot_is_decoded_whole_so_that_its_id_stays(clean):
    content = saved(clean.resize((4032, 3024), Image.Resampling.NEAREST), "JPEG")
    assert read_photo(content).tobytes() == Image.open(io.BytesIO(content)).tobytes()


@pytest.mark.parametrize("end", [b"", b"UTC" + np.random.default_rng(0).bytes(20_000)], ids=len)
def test_a_jpeg_needs_no_end_mark(clean, end):
    whole = saved(clean, "JPEG")
    assert read_photo(whole[:-2] + end).tobytes() == read_photo(whole).tobytes()


def test_no_warning_of_pillows_is_shown(clean):
    content = saved(clean, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0\x12\x01")
    with pytest.warns(UserWarning, match="EXIF"):
        Image.open(io.BytesIO(content)).getexif()
    with warnings.catch_warnings(record=True) as shown:
        runpy.run_path(photos.__file__)["read_photo"](content)  # pytest has reset its filter
    assert not shown


def test_the_ending_does_not_matter(clean, tmp_path):
    (path := tmp_path / "photo.JPG").write_bytes(saved(clean, "PNG"))
    assert read_photo(path).tobytes() == clean.tobytes()


def test_bad_photos_name_their_cause(clean, tmp_path, monkeypatch):
    with pytest.raises(RetaugError, match=r"notes\.jpg is not a photo"):
        read_photo(b"plain words", "notes.jpg")
    with pytest.raises(RetaugError, match="truncated"):
        read_photo(saved(Image.effect_noise((99, 99), 50), "JPEG")[:2000])
    with pytest.raises(RetaugError, match="32-bit"):
        read_photo(saved(clean.convert("F"), "TIFF"))
    with pytest.raises(RetaugError, match="does not exist"):
        read_photo(tmp_path / "nowhere.jpg")
    with pytest.raises(RetaugError, match="70,000 by 1 pixels"):
        read_photo(saved(Image.new("1", (70_000, 1)), "PNG"))
    for array in (np.zeros((3, 8, 8)), np.full((8, 8), 200.0), np.full((8, 8), np.nan)):
        with pytest.raises(RetaugError, match="is no photo"):
            read_photo(array)
    with pytest.raises(RetaugError, match="open as rb"):
        read_photo(io.StringIO("words"))
    monkeypatch.setattr(photos, "MAX_PIXELS", 1000)
    with pytest.raises(RetaugError, match="scale it down"):
        read_photo(saved(clean, "PNG"))
