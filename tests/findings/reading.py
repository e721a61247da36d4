"""What a result says, as the tests of its narration read it."""

from jointembed.analyses.inspection import narrate


def said(result):
    """Every sentence of the result's one finding."""
    [finding] = narrate(result).findings
    return " ".join([finding.answer, *finding.sentences])


def table(result, heading):
    """The one table whose heading begins so."""
    [frame] = [each.frame for each in narrate(result).tables if each.heading.startswith(heading)]
    return frame


def methods(result):
    return " ".join(narrate(result).methods)
