import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import nesy
from flpn.data import draw_creatures, open_image, read_dataset
from flpn.errors import FlpnError

RED, GREY, WHITE = (255, 0, 0), (128, 128, 128), (255, 255, 255)


def filled(mode, value):
    return Image.new(mode, (8, 4), value)


@pytest.mark.parametrize(
    ("name", "image", "options", "colour"),
    [
        ("grey.JPG", filled("L", 128), {}, GREY),
        ("bits.png", filled("1", 1), {}, WHITE),
        ("print.jpg", filled("CMYK", (0, 255, 255, 0)), {}, RED),
        ("palette.gif", filled("P", RED), {}, RED),
        ("clear-palette.png", filled("P", RED), {"transparency": 0}, WHITE),
        ("clear.png", filled("RGBA", (0, 0, 0, 0)), {}, WHITE),
        ("half-clear.png", filled("LA", (0, 127)), {}, GREY),
        ("deep.png", filled("I;16", 32896), {}, GREY),
        ("deep.tif", filled("I;16B", 32896), {}, GREY),
        ("float.tif", filled("F", 0.5), {}, GREY),
        ("misnamed.jpg", filled("RGB", RED), {"format": "png"}, RED),
    ],
)
def test_every_mode_gives_the_colour_that_a_viewer_shows(tmp_path, name, image, options, colour):
    image.save(tmp_path / name, **options)
    for opened in map(open_image, (tmp_path / name, Image.open(tmp_path / name))):
        assert opened.mode == "RGB"
        np.testing.assert_allclose(opened.getpixel((3, 2)), colour, atol=2)


def test_a_turned_camera(tmp_path):
    image, exif = Image.new("RGB", (64, 32), WHITE), Image.Exif()
    image.paste(RED, (0, 0, 32, 32))
    exif[ExifTags.Base.Orientation] = 6
    image.save(tmp_path / "turned.jpg", exif=exif)
    upright = open_image(tmp_path / "turned.jpg")
    assert upright.size == (32, 64)
    np.testing.assert_allclose(upright.getpixel((16, 8)), RED, atol=3)
    assert open_image(Image.open(tmp_path / "turned.jpg")) == upright
    assert open_image(tmp_path / "turned.jpg", min_side=10).size == (16, 32)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_is_applied_once(tmp_path, suffix, orientation):
    image = Image.frombytes("RGB", (3, 2), bytes(range(18)))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    image.save(path := tmp_path / f"turned.{suffix}", exif=image.getexif())
    for given in (path, Image.open(path), open_image(path)):
        np.testing.assert_array_equal(open_image(given), ImageOps.exif_transpose(image))


def exif_of(*tags):
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(tags)) + entries + bytes(4)


TURNED = (ExifTags.Base.Orientation, 3, 1, b"\6")


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("exif", "size"),
    [
        pytest.param(
            exif_of(TURNED, (ExifTags.Base.XResolution, 2, 3, b"72")), (4, 8), id="text for a number"
        ),
        pytest.param(exif_of(TURNED, (ExifTags.Base.Software, 3, 1, b"\1")), (4, 8), id="a number for text"),
        pytest.param(exif_of(TURNED, (ExifTags.IFD.GPSInfo, 9, 1, b"\xff" * 4)), (4, 8), id="a wild offset"),
        pytest.param(b"Exif\0\0nonsense", (8, 4), id="no tags at all"),
    ],
)
def test_odd_tags_do_not_matter(tmp_path, suffix, exif, size):
    filled("RGB", RED).save(path := tmp_path / f"odd.{suffix}", exif=exif)
    assert open_image(path).size == open_image(Image.open(path)).size == size


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("int32", 0, 255),
        ("int32", 0, 2**30),
        ("int32", -1024, 3071),
        ("uint16", 0, 255),
        ("uint16", 0, 1023),
        ("uint16", 0, 4095),
        ("uint16", 0, 65535),
        ("float32", -1, 1),
        ("float32", 0, 255),
    ],
)
def test_a_tiff_shows_its_range_whatever_type_holds_it(tmp_path, dtype, black, white):
    Image.fromarray(np.linspace(black, white, 6).astype(dtype)[None]).save(tmp_path / "ramp.tif")
    shades = np.asarray(open_image(tmp_path / "ramp.tif"))[0, :, 0]
    np.testing.assert_allclose(shades, np.linspace(0, 255, 6), atol=1)


def test_a_pixel_that_is_not_finite_darkens_no_other():
    image = Image.fromarray(np.array([[0.2, 1, np.inf, np.nan]], dtype=np.float32))
    assert np.asarray(open_image(image))[0, :, 0].tolist() == [51, 255, 255, 0]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("kept", [0, 0.05, 0.5])
def test_a_corrupt_image_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(FlpnError, match=f"cut.{suffix}: "):
        open_image(path)


def test_creatures_show_just_their_attributes_where_they_say(tmp_path):
    creatures = draw_creatures(tmp_path, images_per_kind=2)
    data = read_dataset(tmp_path)
    assert (len(data.images), data.seen.sum(), len(data.test_unseen)) == (60, 24, 12)
    assert nesy.load(data.kb).sorts["Class"] == data.class_names
    differences = np.abs(data.attributes[:, None] - data.attributes).sum(axis=2)
    assert differences[~np.eye(30, dtype=bool)].min() >= 3
    for image, label in zip(data.images, data.labels, strict=True):
        shown = [creatures.mask(image, name).any() for name in data.attribute_names]
        assert shown == data.attributes[label].tolist()
        if (wings := creatures.mask(image, "wings")).any():
            red, _, blue = np.median(np.asarray(open_image(image))[wings], axis=0)
            assert blue > 2 * red


def test_the_seed_decides_the_creatures_and_nothing_is_overwritten(tmp_path):
    first, again, other = (
        next(iter(draw_creatures(tmp_path / name, seed, images_per_kind=1).places)).read_bytes()
        for name, seed in [("first", 0), ("again", 0), ("other", 1)]
    )
    assert first == again != other
    with pytest.raises(FlpnError, match="already exists"):
        draw_creatures(tmp_path / "first")
