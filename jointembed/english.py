"""Plurals and lists, for messages and for narrations."""

from collections.abc import Iterable

_LONGEST_ITEM = 120  # characters; a user's name may be of any length


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 graph" or "1,200 graphs". Give the `plural` unless it only adds an s."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def in_words(items: Iterable[object], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    texts = [str(item)[:_LONGEST_ITEM] for item in items]
    if len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} and {texts[-1]}"
