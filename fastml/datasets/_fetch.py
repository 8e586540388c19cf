"""Downloads the public Mulan sets."""

import os
import re
from pathlib import Path

from fastml._io.dataset import Dataset
from fastml._io.loading import load
from fastml._runtime.atomic import PathLike
from fastml._runtime.extras import require

_COMMIT = "43f6389095ad71984264db4387a8074b22bc7d4a"
_SOURCE = f"https://raw.githubusercontent.com/tsoumakas/mulan/{_COMMIT}/data/multi-label"
_SHA256 = {
    "bibtex-test.arff": "9b03329cde64d3f994bdf7fbbac3f3b10fe185c311cb9ae725475f59c7f3f922",
    "bibtex-train.arff": "8dcc9de6e0b2cebaec8c1f4fac78431adeeb73cfd3ab879b530a66d366e59174",
    "bibtex.xml": "08fe20013c1e75dcf1888c185f5187c95e76495b8518ce289b4d3afce38d1232",
    "birds-test.arff": "51ba6326d65ccdd7c755b6461280eb6d2769c7f59d8e12fd4250f91e6ca28326",
    "birds-train.arff": "8f215db6ee163149901e753977f631ba8bea0e0e8e1abc42b234414822f8ae36",
    "birds.xml": "0f4ea547b2b3d538c8402662daf689e0d4520cc8b4f5ba113c2e7c01700f010f",
    "emotions.arff": "6f2f790047073d1293ac0872c0d55f2dc98b6177802fc96c6b66b309dfee1e4b",
    "emotions.xml": "dbce8e6ccbbb2fcbfd9e9edbb230d7ed12692c6e13f59fdbc0161fa9b6cf2dc0",
    "enron.arff": "d0889ef0576d4e7b5ec0df3b3e4760e476ac11a6e7d7ddeee4c4a34470dedf97",
    "enron.xml": "ed40c92d7f613eed51714912cab10dddc4ce456262137d8fef230d44c7f4457b",
    "flags.arff": "d3ed8b5683f1b27e68069aad2c29388bb57d4caa5041b559e646cc3854a0cd1e",
    "flags.xml": "7c9ed21a91b716b91f811323e20ee5a260ea2da62a5edcfeb1b91ec855a48f17",
    "medical.arff": "ad0630a9a409ed0023c3bb56a0be7610b635c1ca185c6035e3b198b01167aac4",
    "medical.xml": "51fa9d5c09e48caff3f0a0c75db1c9aa85944f8e35451f3ad8bd56fc422286ce",
    "scene-test.arff": "ea38d20296b3ff7e220f477a3b802a9bcb2d768881fe6ee163efbc97ea527a42",
    "scene-train.arff": "b53ba93bdf412de922e3960389bcee24744fa3e872ce610511fc1d750888b64d",
    "scene.xml": "55d8b247b949ad5c52e5a73d8c6775ec6e5469ce9682465b45b333b68ee4bcc5",
    "yeast.arff": "55c07a3b6ff885ae338fb6987a1d57f55572b29809922c2822c4885c61230dd7",
    "yeast.xml": "c3056cc26444b5158b1588d1b73bec9c45429e10f0957ad085903423cb81f247",
}


def fetch(name: str, *, data_home: PathLike | None = None, mirror: str | None = None) -> Dataset:
    """Download one of Mulan's benchmark sets, unless it is cached, and load it.

    The sets belong to the people who collected and labelled them; cite them if you publish.

    Parameters
    ----------
    name : {"bibtex", "birds", "emotions", "enron", "flags", "medical", "scene", "yeast"}
        bibtex, birds and scene come with a split, given by `n_train`.
    data_home : path, optional
        The cache: by default ``$FASTML_CACHE``, or else the system's cache folder.
    mirror : str, optional
        A URL that serves ``NAME/FILE``, to use instead of Mulan's repository. The files'
        checksums are verified wherever they come from.
    """
    sets = {file: re.split(r"[-.]", file)[0] for file in _SHA256}
    files = sorted((file for file in sets if sets[file] == name), reverse=True)
    if not files:
        raise ValueError(
            f"There is no set {name!r}. Choose from {', '.join(sorted(set(sets.values())))}."
        )
    pooch = require("pooch", "files", "Downloading a data set")
    home = Path(data_home or os.environ.get("FASTML_CACHE") or pooch.os_cache("fastml"))
    base_url = f"{(mirror or _SOURCE).rstrip('/')}/{name}/"
    store = pooch.create(home.expanduser() / name, base_url, registry=_SHA256)
    try:
        paths = [store.fetch(file) for file in files]
    except OSError as error:
        raise OSError(
            f"Could not download {name} from {base_url} ({error}). Check the connection, pass "
            f"mirror=, or put {', '.join(files)} in {store.abspath}."
        ) from error
    return load([path for path in paths if path.endswith(".arff")])
