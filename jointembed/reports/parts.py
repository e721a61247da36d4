"""A section as the folders without a `narration` module give it."""

from dataclasses import dataclass, field
from typing import Any

from jointembed.reports.section import Finding, Page, Picture, Table

__all__ = ["Finding", "Page", "Picture", "Section", "Table"]


@dataclass
class Section:
    heading: str
    lines: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)  # the headline numbers, by name
    parts: list[Picture | Table] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)  # its sentences of the methods paragraph
