"""Writes api.md from the docstrings: ``python docs/make_api.py``."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastml
from fastml import multilabel, partial
from fastml._classifier import ProbabilisticClassifier

INTRODUCTION = """\
# API

Generated from the docstrings by `python docs/make_api.py`. What is on this page is public, and
keeps working in later releases. Any other name is private.
"""
SHARED_METHODS = ("fit", "predict", "decision_function", "predict_proba", "predict_top_k", "score")
SHARED_MODULES = ("fastml._base", "fastml._classifier")
_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def page() -> str:
    parts = [INTRODUCTION.strip(), "## Every classifier"]
    parts.append(
        "They are scikit-learn estimators. Only some have `predict_proba` or `sample_weight`."
    )
    for name in SHARED_METHODS:
        owner = ProbabilisticClassifier if name == "predict_proba" else fastml.PLS
        parts += entry(name, getattr(owner, name), "###")
    exports = {name: getattr(fastml, name) for name in fastml.__all__}
    modules = [multilabel, partial, *filter(inspect.ismodule, exports.values())]
    for module in modules:
        parts += [f"## {module.__name__}", markdown(module)]
        for name in sorted(module.__all__):
            parts += entry(name, exports.pop(name, getattr(module, name)), "###")
    parts += ["## fastml", "These, and every estimator above, can be imported from `fastml`."]
    for name, export in exports.items():
        parts += [] if inspect.ismodule(export) else entry(name, export, "###")
    return "\n\n".join(filter(None, parts)) + "\n"


def entry(name: str, export: Any, level: str) -> Iterator[str]:
    yield f"{level} {name}"
    if callable(export) and not (inspect.isclass(export) and issubclass(export, Warning)):
        call = textwrap.fill(name + signature(export), 96, subsequent_indent="    ")
        yield f"```text\n{call}\n```"
    yield markdown(export)
    for own_name, member in inspect.getmembers(export) if inspect.isclass(export) else ():
        if is_worth_listing(own_name, member):
            yield from entry(f"{name}.{own_name}", member, "####")


def is_worth_listing(name: str, member: Any) -> bool:
    function = member.fget if isinstance(member, property) else member
    if name.startswith("_") or not inspect.isfunction(function):
        return False
    is_shared = function.__module__ in SHARED_MODULES and "Partial" not in function.__qualname__
    return function.__module__.startswith("fastml.") and not is_shared


def signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(plain))


def markdown(export: Any) -> str:
    """A docstring in NumPy's style, with each section as a list."""
    summary, *sections = _HEADING.split((inspect.getdoc(export) or "").replace("``", "`"))
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        items = (item.partition("\n") for item in re.split(r"\n(?=\S)", body.strip()))
        lines = (
            f"- `{head}`" + (f": {' '.join(rest.split())}" * bool(rest)) for head, _, rest in items
        )
        parts += [f"*{title}*", body.strip() if title == "References" else "\n".join(lines)]
    return "\n\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
