"""A section as the folders without a `narration` module give it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jointembed.reports.section import Finding, Page, Picture, Table

__all__ = ["Finding", "Page", "Picture", "Section", "Table", "cell"]


@dataclass
class Section:
    heading: str
    lines: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)  # the headline numbers, by name
    parts: list[Picture | Table] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)  # its sentences of the methods paragraph


def cell(value: Any, most: int = 300) -> str:
    """Any value as short text."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        digits = ",.0f" if 1e3 <= abs(value) < 1e9 else ".4g"
        return "–" if np.isnan(value) else format(value, digits)
    if isinstance(value, list):
        value = ", ".join(map(str, value)) or None
    text = "–" if value is None else str(value)
    return text if len(text) <= most else f"{text[:most]}…"
