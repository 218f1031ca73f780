"""The datasets that minicl knows by name: where each comes from, and how the papers prepare it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from minicl.data.formats.listing import File
from minicl.data.readers import layouts


@dataclass(frozen=True, kw_only=True)
class Source:
    credit: str
    read: Callable[[Sequence[File]], layouts.Splits]
    sizes: tuple[int, int]  # of the training and test sets
    classes: int
    names: str  # a pattern for the files and folders that hold it
    loose: str = "$^"  # and for files that might, but whose names do not say so
    url: str = ""
    files: dict[str, str] = field(default_factory=dict)  # name: SHA-256
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None


SOURCES = {
    "mnist": Source(
        credit="LeCun, Cortes and Burges; CC BY-SA 3.0",
        read=layouts.read_mnist_like,
        sizes=(60000, 10000),
        classes=10,
        names="mnist",
    ),
    "fashion-mnist": Source(
        credit="Zalando; MIT",
        read=layouts.read_mnist_like,
        sizes=(60000, 10000),
        classes=10,
        names="fashion",
        loose="ubyte",
        url="http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        files={
            "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
    ),
    "svhn": Source(
        credit="Netzer et al.; non-commercial use",
        read=layouts.read_svhn,
        sizes=(73257, 26032),
        classes=10,
        names="svhn|street.?view|(train|test)_32x32",
        url="http://ufldl.stanford.edu/housenumbers/",
        files={
            "train_32x32.mat": "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8",
            "test_32x32.mat": "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b",
        },
        mean=(0.4377, 0.4438, 0.4728),
        std=(0.1980, 0.2010, 0.1970),
    ),
    "gtsrb": Source(
        credit="Stallkamp et al.; free to use with citation",
        read=layouts.read_gtsrb,
        sizes=(26640, 12630),
        classes=43,
        names="gtsrb|gt-final_test",
        url="https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370/",
        files={
            "GTSRB-Training_fixed.zip": "df4144942083645bd60b594de348aa6930126c3e0e5de09e39611630abf8455a",
            "GTSRB_Final_Test_Images.zip": "48ba6fab7e877eb64eaf8de99035b0aaecfbc279bee23e35deca4ac1d0a837fa",
            "GTSRB_Final_Test_GT.zip": "f94e5a7614d75845c74c04ddb26b8796b9e483f43541dd95dd5b726504e16d6d",
        },
        mean=(0.3403, 0.3121, 0.3214),
        std=(0.2724, 0.2608, 0.2669),
    ),
    "cifar10": Source(
        credit="Krizhevsky; no licence stated",
        read=partial(layouts.read_cifar, classes=10),
        sizes=(50000, 10000),
        classes=10,
        names="cifar.?10(?!0)|_batch",
        url="https://www.cs.toronto.edu/~kriz/",
        files={
            "cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
        },
    ),
    "cifar100": Source(
        credit="Krizhevsky; no licence stated",
        read=partial(layouts.read_cifar, classes=100),
        sizes=(50000, 10000),
        classes=100,
        names="cifar.?100",
        loose=r"^(train|test)\.bin",
        url="https://www.cs.toronto.edu/~kriz/",
        files={
            "cifar-100-binary.tar.gz": "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"
        },
    ),
    "tiny-imagenet": Source(
        credit="Stanford CS231n, from ImageNet",
        read=layouts.read_tiny_imagenet,
        sizes=(100000, 10000),
        classes=200,
        names="tiny.?imagenet",
        url="http://cs231n.stanford.edu/",
        files={
            "tiny-imagenet-200.zip": "6198c8ae015e2b3e007c7841da39ec069199b9aa3bfa943a462022fe5e43c821"
        },
    ),
}
