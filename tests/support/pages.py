"""Runs the Python examples of a page under docs/, as a reader who types them in order would."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_examples(page, replace=None, **names):
    """Runs each block fenced as `python`, in one namespace that starts with `names`, and returns it.

    `replace` maps text of the examples, such as "localhost:7400", to the test's own.
    """
    path = ROOT / page
    text = path.read_text(encoding="utf-8")
    examples = list(_EXAMPLE.finditer(text))
    assert examples, f"{page} has no Python example"
    namespace = {"__name__": "__example__", **names}
    for example in examples:
        source = example[1]
        for written, used in (replace or {}).items():
            source = source.replace(written, str(used))
        # Padded, so that a traceback shows the page's own line.
        padding = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(padding + source, str(path), "exec"), namespace)
    return namespace
