"""The weights of a blend, from its members' out-of-fold outputs."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

# A Dirichlet prior of this weight in all draws the weights towards equal. It counts for a few rows, so it
# guards a small table against chance, and leaves a large one to its data.
_PRIOR = 4.0
# A member with less is not worth its time in every prediction.
_LEAST_WEIGHT = 0.05
_LEAST_PROBABILITY, _TINY = 1e-7, 1e-300


def evidence(outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What a member's loss on each row depends on: the true class's probability, or the error."""
    if outputs.ndim == 1:
        return outputs - truth
    return outputs[np.arange(len(truth)), truth].astype(float).clip(_LEAST_PROBABILITY)


# Given each row's blended `evidence` and weight: the negative log-likelihood, and its slope for each row.
Likelihood = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]


def of_classes(chances: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    return -(weights * np.log(chances)).sum(), -weights / chances


def of_means(errors: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Of normal errors of unknown size."""
    squares = (weights * errors**2).mean() + _TINY
    return len(errors) / 2 * np.log(squares), weights * errors / squares


def of_quantiles(errors: np.ndarray, weights: np.ndarray, quantile: float) -> tuple[float, np.ndarray]:
    """Of asymmetric Laplace errors of unknown size, whose loss is the quantile loss."""
    slopes = weights * ((errors > 0) - quantile)
    loss = (slopes * errors).mean() + _TINY
    return len(errors) * np.log(loss), slopes / loss


def blend_weights(
    columns: np.ndarray, likelihood: Likelihood, weights: np.ndarray | None, most: int
) -> np.ndarray:
    """A weight for each column of `evidence`. They add up to 1, and at `most` so many are above 0."""
    row_weights = np.ones(len(columns)) if weights is None else weights / weights.mean()
    kept, shares = np.arange(columns.shape[1]), np.ones(1)
    while len(kept) > 1:
        shares = _most_likely(columns[:, kept], likelihood, row_weights)
        if len(kept) <= most and shares.min() >= _LEAST_WEIGHT:
            break
        # Near twins split their weight, so they go one at a time. Those with next to none go at once.
        stays = (shares > _LEAST_WEIGHT / 10) & (np.arange(len(kept)) != shares.argmin())
        kept, shares = kept[stays], np.ones(1)
    found = np.zeros(columns.shape[1])
    found[kept] = shares
    return found


def _most_likely(columns: np.ndarray, likelihood: Likelihood, weights: np.ndarray) -> np.ndarray:
    rows, members = columns.shape

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(logits)
        # Sums go through einsum, since those of BLAS depend on its threads.
        value, slopes = likelihood(np.einsum("rm,m->r", columns, shares), weights)
        slope = np.einsum("rm,r->m", columns, slopes)
        value -= _PRIOR * (logits.mean() - logsumexp(logits))
        return value / rows, (shares * (slope - shares @ slope) - _PRIOR * (1 / members - shares)) / rows

    found = minimize(
        loss, np.zeros(members), jac=True, method="L-BFGS-B", options={"gtol": 1e-6, "ftol": 1e-10}
    )
    return np.asarray(softmax(found.x))
