"""Which jointembed this is."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"


@cache
def code_digest() -> str:
    """Tells apart two installations with one version number, such as two git commits."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    code = "\0".join(path.read_text(encoding="utf-8") for path in sources)
    return hashlib.sha256(code.encode()).hexdigest()
