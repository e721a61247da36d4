"""For the folders without a `narration` module."""

from jointembed.analyses.embed.narration import embedding_sentence as method

__all__ = ["method"]
