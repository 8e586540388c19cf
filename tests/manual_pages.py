"""Runs the code blocks of a page of the manual."""

import io
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

from fastml.cli import main


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(page, scheduler=None):
    """Yield each block of shown output, beside what the block before it did print."""
    names, printed = {"__name__": "manual"}, ""
    for language, code in blocks(page):
        if language == "text":
            yield code, printed
            continue
        with redirect_stdout(io.StringIO()) as output:
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
                if "class " in code:
                    Path("my_method.py").write_text(code)
            elif "pip install" not in code:  # installing is what .ci/run does
                assert language == "sh"
                for line in code.splitlines():
                    line = re.sub(r"tcp://\S+", lambda _: scheduler, line)
                    program, *arguments = shlex.split(line, comments=True)
                    assert (program, main(arguments)) == ("fastml", 0)
        printed = output.getvalue()
