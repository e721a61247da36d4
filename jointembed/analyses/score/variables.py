"""A row for each listed pair, in the order of the list. Its other columns are coordinates."""

from jointembed.declarations import Variable

DECLARATIONS = (
    Variable("graph", "pair", "Id of the pair's graph", csv=True),
    Variable("source", "pair", "Vertex at one end, or where a directed pair starts", csv=True),
    Variable("target", "pair", "Vertex at the other end", csv=True),
    Variable(
        "score",
        "pair",
        "Fitted weight of the pair",
        note="Of a Bernoulli fit it is the probability of an edge, and of a Poisson fit the "
        "expected count. It is NaN for a self-loop, unless those were fitted.",
        csv=True,
    ),
)
