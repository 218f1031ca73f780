import numpy as np
import pytest
from PIL import Image

from minicl import InputError, from_arrays, load_dataset
from minicl.data.formats import images
from tests.data import files as f
from tests.data.files import image, under, write

X = f.pixels(6, 5, 7, 3)
TRAIN = {f"{['car', 'train'][i // 2]}/{i}.png": image(X[i]) for i in range(4)}
TEST = {"car/4.png": image(X[4]), "train/5.png": image(X[5])}
SPLIT = under("train", TRAIN) | under("test", TEST)
LITTER = [".DS_Store", "train/car/._0.png", "train/car/Thumbs.db", "test/desktop.ini"]
LITTER += ["__MACOSX/train/car/0.png", "train/.ipynb_checkpoints/0.png"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "files",
    [
        SPLIT | dict.fromkeys(LITTER, b"litter"),
        {"a.zip": f.zipped(SPLIT | dict.fromkeys(LITTER, b"litter"))},
        under("seg_train/seg_train", TRAIN) | under("seg_test", TEST),
        under("Training Set", TRAIN) | under("valid", TEST) | {"notes.csv": "file,size"},
    ],
)
def test_class_folders_with_a_class_called_train(tmp_path, files):
    dataset = load_dataset(write(tmp_path, files))
    f.assert_holds(dataset, X, [0, 0, 1, 1, 0, 1], train=4)
    assert dataset.class_names == ("car", "train")


def test_a_test_set_may_have_a_single_class(tmp_path):
    files = under("train", TRAIN) | {"test/train/4.png": image(X[4])}
    f.assert_holds(load_dataset(write(tmp_path, files)), X[:5], [0, 0, 1, 1, 1], train=4)


@pytest.mark.parametrize(
    ("files", "note"),
    [
        (under("images", TRAIN) | {"cover.png": image(X[5])}, "cover.png: in no class folder"),
        (under("train", TRAIN) | {"test/0.png": image(X[5])}, "0.png: in no class folder"),
        (TRAIN | {"car/photo.HEIC": b"phone"}, "photo.HEIC: not in an image format"),
    ],
)
def test_what_is_left_out_is_noted_and_the_rest_is_split(tmp_path, files, note):
    with pytest.warns(UserWarning, match=note):
        dataset = load_dataset(write(tmp_path, files))
    assert dataset.digest == from_arrays(X[:4], [0, 0, 1, 1]).digest


def test_mixed_sizes_modes_and_extensions(tmp_path):
    red = Image.new("RGB", (9, 20), (255, 0, 0))
    files = {
        "a/0.JPG": image(Image.new("L", (90, 70), 128), "JPEG"),
        "a/1.gif": image(red.convert("P"), "GIF"),
        "a/2.png": image(Image.new("RGBA", (4, 4))),
        "b/3.tiff": image(red.convert("CMYK"), "TIFF"),
        "b/4.png": image(np.full((3, 3), 257 * 100, np.uint16)),
        "b/5.bmp": image(Image.new("1", (8, 8), 1), "BMP"),
    }
    write(tmp_path, under("train", files) | under("test", files))
    with pytest.warns(UserWarning, match="resized to 32x32"):
        x = load_dataset(tmp_path).x_train
    colours = [[128] * 3, [255, 0, 0], [255] * 3, [255, 0, 0], [100] * 3, [255] * 3]
    assert x.shape == (6, 32, 32, 3)
    assert (x == np.array(colours)[:, None, None]).all()
    assert load_dataset(tmp_path, image_size=8).shape == (8, 8, 3)


def test_grey_photos_stay_grey_and_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    write(tmp_path, dict.fromkeys(SPLIT, image(X[0, :, :, 0], exif=exif)))
    np.testing.assert_array_equal(load_dataset(tmp_path).x_test[0], np.rot90(X[0, :, :, 0], -1))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (TRAIN | {"car/0.png": image(X[0])[:90]}, "0.png cannot be read.*cut short"),
        (TRAIN | {"car/0.png": b"<html>"}, "0.png is damaged, or not an image"),
        (TRAIN | {"car/0.png": image(f.pixels(11, 10))}, "0.png has more than the limit of 100"),
        ({"0.png": image(X[0]), "1.png": image(X[1])}, "0.png and the images beside it have no"),
    ],
)
def test_bad_images(tmp_path, monkeypatch, files, message):
    monkeypatch.setattr(images, "MOST_PIXELS", 100)
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path, files))
