"""What a regression or a classification predicts for each new graph."""

from jointembed.declarations import Attribute, Variable

DECLARATIONS = (
    Variable("predicted", "graph", "Predicted value or class", csv=True),
    Variable(
        "probability", "graph, class", "Probability of the class", when="for classes", csv=True
    ),
    Attribute("target", "The covariate that is predicted"),
)
