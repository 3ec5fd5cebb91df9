"""What `create.py` and the tests of its pickles share.

The pickles refer to the callbacks by module and name, so those must stay as they are.
"""

import dataclasses

import numpy as np


def has_wide_sample(X, y):
    return np.ptp(X[:, 0]) > 0.5


def is_rising(model, X, y):
    return model.coef_[1] > 0


def doubled_error(y, predicted):
    return 2 * np.abs(y - predicted)


def observe(result, X=None, sigma=None):
    """Return what a user can get from a result, as plain values that need no class of ours."""
    is_tuple = isinstance(result, tuple)
    names = result._fields if is_tuple else [field.name for field in dataclasses.fields(result)]
    seen = {name: getattr(result, name) for name in names if name != "fit" and name[0] != "_"}
    if hasattr(result, "to_frame"):
        frame = result.to_frame()
        seen["index"] = list(frame.index)
        seen |= {f"column {name}": frame[name].to_numpy() for name in frame}
    if hasattr(result, "distance"):
        seen["distance"] = result.distance(X)
    if hasattr(result, "interval"):
        seen["predicted"] = result.fit.predict(X)
        seen["mean interval"] = result.interval(X)
        seen["observation interval"] = result.interval(X, "observation", sigma=sigma)
    return seen
