"""The hidden neighbours in which an output is written before it takes its name."""

import os
import re
import uuid

from jointembed.store.location import beside, names_in


def new_draft(target: str) -> str:
    """Never the same twice, since workers of a killed run may still write to its draft."""
    return beside(target, f"{uuid.uuid4().hex[:8]}.partial")


def drafts_of(target: str) -> list[str]:
    """The drafts of which something is left: the draft itself, or a file named after it."""
    parent, name = os.path.split(target)
    pattern = re.compile(rf"\.{re.escape(name)}\.([0-9a-f]{{8}}\.partial)(\.previous)?")
    found = filter(None, map(pattern.fullmatch, names_in(parent)))
    return sorted({beside(target, match[1]) for match in found})
