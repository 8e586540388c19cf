"""Edits of a model file that keep it a valid archive."""

import io
import json
import zipfile

import numpy as np


def rewrite(path, edit):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    edit(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


STRANGE = (None, True, 0, -1, 1, 2, 10**6, 2**70, 0.5, -1e300, "", "text", [], [1], {})
ARRAY_EDITS = (
    lambda a: a[1:] if a.ndim else a[None],
    lambda a: a[..., :-1] if a.ndim else a[None],
    lambda a: np.concatenate([a.reshape(a.shape or 1)] * 2),
    lambda a: a.ravel()[:0],
    lambda a: a.T,
    lambda a: np.asfortranarray(a),
    lambda a: a[None],
    lambda a: a.astype(np.int8),
    lambda a: a.astype(np.float32),
    lambda a: a.astype(str),
    lambda a: a.astype(a.dtype.newbyteorder()),
    lambda a: a.ravel()[::-1].reshape(a.shape),
    lambda a: np.full_like(a, 100) * 100,
    lambda a: np.full_like(a, -1),
    np.zeros_like,
    lambda a: np.full(a.shape, np.nan),
)


def places(node):
    """Every (container, key) of a tree of JSON values."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in list(keys)[:40]:
        yield node, key
        yield from places(node[key])


def edit_at_random(random, manifest, members):
    """Change one array, or delete, replace or swap one node."""
    arrays = [name for name in members if name.endswith(".npy")]
    if random.random() < 0.4:
        name = random.choice(arrays)
        array = np.load(io.BytesIO(members[name]))
        edits = ARRAY_EDITS if array.dtype.kind in "biuf" else ARRAY_EDITS[:7]
        with np.errstate(all="ignore"):
            array = np.asarray(random.choice(edits)(array))
        np.lib.format.write_array(stream := io.BytesIO(), array, (2, 0))
        members[name] = stream.getvalue()
        return
    (node, key), (other, its_key) = random.sample(list(places(manifest["model"])), 2)
    match random.randrange(4):
        case 0:
            del node[key]
        case 1:
            node[key] = json.loads(json.dumps(other[its_key]))
        case 2 if type(node[key]) is int:
            node[key] += random.choice([-1, 1, 10**6])
        case _:
            node[key] = random.choice(STRANGE)
