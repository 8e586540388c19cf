"""The review page's server. Everything is under a secret first part of the address."""

import gc
import hmac
import io
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastml._runtime.extras import require
from fastml.auditing.review import Review
from fastml.datasets import Dataset, save

_MAX_REQUEST_BYTES = 200_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# SVG is left out, because it can hold scripts.
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".avif")


def make_app(
    review: Review,
    token: str,
    *,
    title: str = "Tags",
    image_of: Callable[[int], Path | None] = lambda _: None,
    save_cleaned: Callable[[Dataset, Path], Any] | None = None,
    cleaned_name: str = "cleaned.csv",
) -> Any:
    """The review page as a Flask application, at ``/TOKEN/``. Serve it on the loopback only.

    Parameters
    ----------
    review : Review
    token : str
        A secret, such as ``secrets.token_urlsafe()``.
    title : str
    image_of : callable, optional
        Gives a row's image file, or None.
    save_cleaned : callable, optional
        Writes the cleaned data to a path that ends in `cleaned_name`; by default, `datasets.save`.
    """
    flask = require("flask", "review", "The review page")
    app = flask.Flask(__name__, static_folder=None)
    request = flask.request
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    page = flask.Blueprint("page", __name__, static_folder="_page", static_url_path="/page")

    @app.before_request
    def admit() -> None:
        given = request.path.split("/")[1]
        is_local = request.host.rsplit(":", 1)[0] in ("127.0.0.1", "localhost")
        is_ours = request.headers.get("Origin") in (None, f"http://{request.host}")
        if not (is_local and is_ours and hmac.compare_digest(given.encode(), token.encode())):
            flask.abort(403, "Open the address that `fastml review` printed.")

    @app.after_request
    def protect(response: Any) -> Any:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(ValueError)
    @app.errorhandler(RuntimeError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> Any:
        return {"error": str(error)}, 507 if isinstance(error, OSError) else 400

    def field(name: str, kind: Any, item: type | None = None) -> Any:
        body = request.get_json()
        value: Any = body.get(name) if isinstance(body, dict) else None
        if type(value) is not kind or (item and any(type(one) is not item for one in value)):
            raise ValueError(f"The request needs {name}, as a {kind.__name__}.")
        return value

    def shown(row: dict[str, Any] | None) -> Any:
        extra = row and {"has_image": image_of(row["row"]) is not None}
        return {"row": row and row | (extra or {}), "status": review.status()}

    @page.get("/")
    def index() -> Any:
        return page.send_static_file("index.html")

    @page.get("/setup")
    def setup() -> Any:
        labels = sorted(review.report.by_label(), key=lambda label: -label["n_tags"])
        return {"title": title, "labels": [label["label"] for label in labels]}

    @page.get("/status")
    def status() -> Any:
        return review.status()

    @page.post("/next")
    def next_row() -> Any:
        return shown(review.next_row(field("skipped", list, int)))

    @page.post("/verdict")
    def verdict() -> Any:
        skipped = field("skipped", list, int)
        review.record(field("row", int), field("tags", list, str), field("is_random", bool))
        return shown(review.next_row(skipped))

    @page.post("/undo")
    def undo() -> Any:
        row = field("row", int)
        tags = field("tags", list, str) if "tags" in request.get_json() else None
        return shown(review.undo(row, tags))

    @page.get("/image/<int:row>")
    def image(row: int) -> Any:
        path = image_of(row) if row < len(review._rows) else None
        return flask.send_file(path) if path else flask.abort(404)

    @page.get("/cleaned")
    def cleaned() -> Any:
        data = review.wait().cleaned(add_missing=True)
        with TemporaryDirectory() as folder:
            path = Path(folder, cleaned_name)
            save_cleaned(data, path) if save_cleaned else save(data, path, tag_column="tags")
            content = io.BytesIO(path.read_bytes())
        return flask.send_file(content, as_attachment=True, download_name=cleaned_name)

    app.register_blueprint(page, url_prefix=f"/{token}")
    return app


def listen(app: Any, port: int) -> Any:
    """A server on the loopback, for a process that does nothing else."""
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # its lines would hold the token
    # A request waits this long for the relearning thread at each of its system calls.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # or a full collection walks every module and the table while a request waits
    return make_server("127.0.0.1", port, app, threaded=True)


def image_under(folder: Path, name: Any) -> Path | None:
    """The image file of this name, if it is inside `folder` once links are followed."""
    try:
        path = (folder / name).resolve(strict=True)
    except (OSError, TypeError, ValueError, RuntimeError):
        return None
    is_image = path.suffix.lower() in _IMAGE_SUFFIXES and path.is_file()
    return path if is_image and path.is_relative_to(folder.resolve()) else None
