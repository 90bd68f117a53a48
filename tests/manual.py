"""Following a page of the manual as a reader would, and comparing what happens with what it shows."""

import contextlib
import io
import math
import os
import re
import subprocess
import sysconfig

from voices import ROOT

DOCS = ROOT / "docs"

_NUMBER = r"-?\d+\.\d+"
_ROUNDING = 0.03  # Another CPU moves a score's last digit.


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def examples(page, language):
    return [text for kind, text in blocks(page) if kind == language]


def shows(shown, said):
    """Whether `said` is `shown`, but for spacing and rounding, with anything in place of each `...`."""
    shown, said = (" ".join(text.split()) for text in (shown, said))
    pattern = ".*?".join(
        f"({_NUMBER})".join(map(re.escape, re.split(_NUMBER, part.strip()))) for part in shown.split("...")
    )
    found = re.fullmatch(pattern, said)
    return bool(found) and all(
        math.isclose(float(ours), float(theirs), abs_tol=_ROUNDING if abs(float(ours)) > 0.1 else 0.01)
        for ours, theirs in zip(re.findall(_NUMBER, shown), found.groups(), strict=True)
    )


def run(command, folder):
    """What a command prints, with its errors if it fails. It fails if, and only if, it says so."""
    path = os.pathsep.join([str(folder / ".tools"), sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", command],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    said = done.stdout + (done.stderr if done.returncode else "")
    assert bool(done.returncode) == said.startswith(("REJECTED", "error:")), f"$ {command}\n{said}"
    return said


def follow(page, folder):
    """Run the `console` and `python` blocks in order. A `text` block is what the `python` before it prints.

    Returns the names that the `python` blocks defined.
    """
    found, names = blocks(page), {}
    for (kind, text), (next_kind, next_text) in zip(found, [*found[1:], ("", "")], strict=True):
        if kind == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, shown = step.split("\n", 1)
                said = run(command, folder)
                assert shows(shown, said), f"$ {command}\n{said}"
        elif kind == "python":
            with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(text, names)
            assert shows(next_text if next_kind == "text" else "", printed.getvalue()), printed.getvalue()
    return names
