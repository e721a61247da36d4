"""A collection as a fit sees it, and the passes that every fit makes."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from jointembed.blocks import SparseBlock
from jointembed.blocks.products import BlockProducts, PackedProducts
from jointembed.checkpoint import Arrays
from jointembed.embedding.objective import NO_RIDGE, Model, nested_gains, solve_loadings
from jointembed.embedding.preparation import Operands, Preparation, Prepared, measure
from jointembed.embedding.problems import centred_model
from jointembed.graphs import Graphs
from jointembed.runner import Tally


class Data:
    """Blocks are held between passes if `keep`. If `bare`, passes cannot measure them."""

    def __init__(
        self, graphs: Graphs, preparation: Preparation, keep: bool = True, bare: bool = False
    ) -> None:
        self.graphs = graphs
        self.preparation = preparation
        self.passes = graphs.passes(preparation.operands if bare else preparation, keep)

    @property
    def centred(self) -> bool:
        return self.preparation.mean is not None

    @cached_property
    def leftover_mean(self) -> BlockProducts | None:
        """The mean graph, where the blocks are sparse and so have not subtracted it."""
        mean = self.preparation.mean
        if mean is None or not self.graphs.sparse:
            return None
        return self.preparation.products(replace(mean, weights=mean.weights.astype(np.float32)))

    def visit(
        self,
        model: Model | None = None,
        *,
        measures: bool = False,
        pair_squares: bool = False,
        whitener: np.ndarray | None = None,
        mixes: np.ndarray | None = None,
    ) -> Arrays:
        """One pass, which returns whatever is asked of it.

        With a `model`: its least-squares `loadings`, each graph's `gain`, and the `curve` of
        total gains. With `measures`: see `measure`. With a `whitener`: `mixes` made from the
        loadings. For those and any given `mixes`: the mixed `graphs`, gaps filled by the model.
        """
        if model is not None:
            model = centred_model(model, self.leftover_mean)[0]
        mean = self.preparation.mean if measures else None
        visit = _Visit(model, measures, mean, pair_squares, whitener)
        tally = self.passes(visit, *([] if mixes is None else [mixes]))
        found = {**tally.rows, **tally.sums}
        if "graphs" in found:
            found["mixes"] = np.hstack([m for m in (found.get("mixes"), mixes) if m is not None])
        if self.leftover_mean:
            self._subtract_mean(found)
        return found

    def gains(self, models: list[Model]) -> np.ndarray:
        """One pass: the least-squares gain of each model."""
        centred = [centred_model(model, self.leftover_mean)[0] for model in models]
        return self.passes(partial(_gains, centred)).sums["gains"]

    def _subtract_mean(self, found: Arrays) -> None:
        if "graphs" in found:
            found["graphs"] -= np.outer(found["mixes"].sum(axis=0), self.preparation.packed_mean)
        if "pair_squares" in found:
            found["pair_squares"] -= len(self.graphs) * self.preparation.packed_mean**2


@dataclass(frozen=True, eq=False)
class _Visit:
    model: Model | None
    measures: bool
    mean: SparseBlock | None
    pair_squares: bool
    whitener: np.ndarray | None

    def __call__(self, prepared: Prepared, mixes: np.ndarray | None = None) -> Tally:
        tally = measure(self.mean, prepared) if self.measures else Tally()
        if self.pair_squares:
            tally.sums["pair_squares"] = (prepared.block.table().astype(float) ** 2).sum(axis=0)
        ridged = self._fit(self.model, prepared, tally) if self.model else None
        if self.whitener is not None:
            # Rounded here, so that the driver knows the very mixes that the product used.
            fresh = tally.rows["mixes"] = (ridged @ self.whitener).astype(np.float32).astype(float)
            mixes = fresh if mixes is None else np.hstack([fresh, mixes])
        if mixes is not None:
            assert isinstance(prepared.products, PackedProducts)
            graphs = tally.sums["graphs"] = prepared.products.combine(mixes)
            if self.model and ridged is not None and (gaps := prepared.gaps):
                graphs[:, gaps.pairs] += gaps.fitted(self.model.components, ridged, mixes)
        return tally

    @staticmethod
    def _fit(model: Model, prepared: Operands, tally: Tally) -> np.ndarray:
        gram, targets = model.equations(prepared.products.apply(model.probe)[0], prepared.gaps)
        loadings = tally.rows["loadings"] = solve_loadings(gram, targets, NO_RIDGE)
        tally.rows["gain"] = np.einsum("ik,ik->i", loadings, targets)
        tally.sums["curve"] = nested_gains(gram, targets)
        return solve_loadings(gram, targets, model.ridge)


def _gains(models: list[Model], prepared: Operands) -> Tally:
    equations = (m.equations(prepared.products.apply(m.probe)[0], prepared.gaps) for m in models)
    return Tally({"gains": np.array([nested_gains(*each)[-1] for each in equations])})
