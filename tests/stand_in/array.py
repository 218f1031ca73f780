"""The stand-in's device array: a NumPy array that NumPy cannot see."""

from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

COUNTS = Counter()  # "launches" and "synchronisations"
UNSUPPORTED = {"where", "initial", "casting", "mode", "stable"}


def synchronise(reason):
    COUNTS["synchronisations"] += 1
    assert not COUNTS["forbidding"], f"{reason} makes the host wait for the device"


@contextmanager
def no_synchronisation():
    COUNTS["forbidding"] += 1
    try:
        yield
    finally:
        COUNTS["forbidding"] -= 1


def unwrap(value):
    """The NumPy form of an argument, refusing what CuPy refuses."""
    if isinstance(value, ndarray):
        return value.host
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, list | tuple) and any(isinstance(v, ndarray | np.ndarray) for v in value):
        return type(value)(unwrap(item) for item in value)
    return value


def call(function, *args, launches=1, **kwargs):
    if UNSUPPORTED & kwargs.keys():
        raise TypeError(f"CuPy has no argument {UNSUPPORTED & kwargs.keys()}")
    if isinstance(args[0], list) and not isinstance(args[0][0], ndarray):
        raise TypeError("Unsupported type <class 'list'>")
    COUNTS["launches"] += launches
    with np.errstate(all="ignore"):  # a GPU gives no floating-point warnings
        result = function(*map(unwrap, args), **{k: unwrap(v) for k, v in kwargs.items()})
    if kwargs.get("out") is not None or result is None:
        return kwargs.get("out")
    return tuple(map(ndarray, result)) if isinstance(result, tuple) else ndarray(result)


def ufunc(function):
    def wrapped(*args, **kwargs):
        if "order" in kwargs or any(isinstance(arg, list | tuple) for arg in args):
            raise TypeError("CuPy's ufuncs take neither lists nor order=")
        return call(function, *args, **kwargs)

    return wrapped


class ndarray:
    __hash__ = None

    def __init__(self, host):
        self.host = np.asarray(host)  # so that reductions give 0-d arrays, not numbers

    shape = property(lambda self: self.host.shape)
    dtype = property(lambda self: self.host.dtype)
    ndim = property(lambda self: self.host.ndim)
    size = property(lambda self: self.host.size)
    itemsize = property(lambda self: self.host.itemsize)
    strides = property(lambda self: self.host.strides)
    data = property(lambda self: SimpleNamespace(ptr=self.host.ctypes.data))
    nbytes = property(lambda self: self.host.nbytes)
    flags = property(lambda self: Flags(self.host.flags))
    T = property(lambda self: ndarray(self.host.T))

    def __len__(self):
        return len(self.host)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, function, method, *args, **kwargs):
        """Real CuPy lets np.exp(device) through. Here only a NumPy scalar's operators pass."""
        if method == "__call__" and isinstance(args[0], np.generic):
            return ufunc(function)(*args, **kwargs)
        raise TypeError("a NumPy function was given a device array")

    def __getitem__(self, index):
        index, gathers = self._index(index)
        COUNTS["launches"] += gathers
        return ndarray(self.host[index])

    def __setitem__(self, index, value):
        index, scatters = self._index(index)
        if scatters:
            places = np.arange(self.size).reshape(self.shape)[index]
            assert len(np.unique(places)) == places.size, "duplicate indices have no defined winner"
        COUNTS["launches"] += 1
        self.host[index] = unwrap(value)

    def _index(self, index):
        parts, arrays = list(index) if isinstance(index, tuple) else [index], False
        for i, part in enumerate(parts):
            arrays |= isinstance(part, ndarray | np.ndarray | list)
            if isinstance(part, np.ndarray | list):
                synchronise("a host index")
            elif isinstance(part, ndarray):
                parts[i] = part.host
                if part.dtype == bool:
                    synchronise("a boolean mask")
        return tuple(parts), arrays

    def get(self):
        synchronise("get")
        return self.host.copy()

    def __format__(self, spec):
        return format(self.get(), spec)

    def __repr__(self):
        return repr(self.get())

    def __deepcopy__(self, memo):
        return self.copy()


class Flags:
    def __init__(self, flags):
        self.c_contiguous, self.f_contiguous = flags.c_contiguous, flags.f_contiguous


def _method(name, launches=1):
    return lambda *args, **kwargs: call(
        getattr(np.ndarray, name), *args, launches=launches, **kwargs
    )


def _reader(name):
    return lambda self: getattr(self.get(), name)()


for _name in [
    "sum",
    "mean",
    "max",
    "min",
    "argmax",
    "any",
    "all",
    "astype",
    "clip",
    "copy",
    "take",
    "fill",
]:
    setattr(ndarray, _name, _method(_name))
for _name in ["reshape", "ravel", "swapaxes", "transpose"]:
    setattr(ndarray, _name, _method(_name, launches=0))
for _name in ["__float__", "__int__", "__bool__", "item", "tolist"]:
    setattr(ndarray, _name, _reader(_name))
for _name in ["neg", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"]:
    setattr(ndarray, f"__{_name}__", ufunc(getattr(np.ndarray, f"__{_name}__")))
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "pow", "matmul"]
for _name in [*ARITHMETIC, "and", "or", "xor", "rshift"]:
    for _form in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        setattr(ndarray, _form, ufunc(getattr(np.ndarray, _form)))
