"""``fastml review``."""

import secrets
import signal
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from fastml import datasets
from fastml._io.text import unpacked_name
from fastml._runtime.extras import require
from fastml.auditing import Review, make_app
from fastml.auditing.review import check_review_path
from fastml.auditing.server import image_under, listen
from fastml.cli._data import check_not_input, input_files, load_for_fitting, read_options
from fastml.cli._models import audit_table
from fastml.cli._output import note


def run(arguments: Namespace) -> None:
    require("flask", "review", "The review page")
    if len(arguments.files) > 1 or len(arguments.verdicts) > 1:
        raise ValueError("A review has one table and one verdicts file. Give one of each.")
    if bool(arguments.images) != bool(arguments.image_column):
        raise ValueError("Give both --images, a folder, and --image-column, which names its files.")
    if arguments.images and not Path(arguments.images).expanduser().is_dir():
        raise ValueError(f"--images must be a folder, but {arguments.images} is none.")
    source = Path(arguments.files[0])
    plain = unpacked_name(source)
    default_path = f"{plain.with_suffix('')}.verdicts.csv"
    path = check_review_path(arguments.verdicts[0] if arguments.verdicts else default_path)
    check_not_input(str(path), input_files(arguments))
    data = load_for_fitting(arguments, arguments.files)
    column = arguments.image_column
    arguments.verdicts = [path] if path.exists() else []
    report = audit_table(arguments, data, [column] if column else [])
    report._matched.require_applied()
    review = Review(report, path)
    is_copied = data.ratings is None and plain.suffix.lower() not in (".arff", ".mat", ".svm")
    suffix = plain.suffix if is_copied else ".csv"

    def save(cleaned: datasets.Dataset, target: Path) -> None:
        datasets.save_corrected(source, target, cleaned, **read_options(arguments))

    options: dict[str, Any] = {
        "save_cleaned": save,
        "cleaned_name": f"{plain.stem}.cleaned{suffix}",
    }
    if column:
        names = data.X[:, data.feature_names.index(column)]
        folder = Path(arguments.images)
        options["image_of"] = lambda row: image_under(folder.expanduser(), names[row])
    note(arguments, f"Verdicts are kept in {path}.")
    serve(review, arguments.port, title=source.name, **options)


def serve(review: Review, port: int, **options: Any) -> None:
    token = secrets.token_urlsafe(16)
    server = listen(make_app(review, token, **options), port)
    print(f"Open http://127.0.0.1:{server.server_port}/{token}/ and stop with Ctrl-C.", flush=True)
    # Requests write from other threads, so a signal must not end the process in the middle of one.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        server.serve_forever()
    finally:
        review.close()
        signal.signal(signal.SIGTERM, before)
