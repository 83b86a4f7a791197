"""The weights of a blend, from its members' out-of-fold outputs."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

# A Dirichlet prior of this weight in all draws the weights towards equal. It counts for a few rows, so it
# guards a small table against chance, and leaves a large one to its data.
_PRIOR = 4.0
# A member with less is not worth its time in every prediction.
_LEAST_WEIGHT = 0.05
_LEAST_PROBABILITY = 1e-7


def evidence(outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What a member's loss on each row depends on: the true class's probability, or the error."""
    if outputs.ndim == 1:
        return outputs - truth
    return outputs[np.arange(len(truth)), truth].astype(float).clip(_LEAST_PROBABILITY)


def blend_weights(
    columns: np.ndarray, classifying: bool, weights: np.ndarray | None, most: int
) -> np.ndarray:
    """A weight for each column of `evidence`. They add up to 1, and at `most` so many are above 0."""
    row_weights = np.ones(len(columns)) if weights is None else weights / weights.mean()
    kept, shares = np.arange(columns.shape[1]), np.ones(1)
    while len(kept) > 1:
        shares = _most_likely(columns[:, kept], classifying, row_weights)
        if len(kept) <= most and shares.min() >= _LEAST_WEIGHT:
            break
        # Near twins split their weight, so they go one at a time. Those with next to none go at once.
        stays = (shares > _LEAST_WEIGHT / 10) & (np.arange(len(kept)) != shares.argmin())
        kept, shares = kept[stays], np.ones(1)
    found = np.zeros(columns.shape[1])
    found[kept] = shares
    return found


def _most_likely(columns: np.ndarray, classifying: bool, weights: np.ndarray) -> np.ndarray:
    rows, members = columns.shape
    # Sums go through einsum, since those of BLAS depend on its threads.
    products = None if classifying else np.einsum("ra,rb->ab", columns * weights[:, None], columns) / rows

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(logits)
        if products is None:
            blended = np.einsum("rm,m->r", columns, shares)
            value = -(weights * np.log(blended)).sum()
            slope = -np.einsum("rm,r->m", columns, weights / blended)
        else:  # The likelihood of normal errors of unknown size.
            squares = max(shares @ products @ shares, np.finfo(float).tiny)
            value, slope = rows / 2 * np.log(squares), rows * (products @ shares) / squares
        value -= _PRIOR * (logits.mean() - logsumexp(logits))
        return value / rows, (shares * (slope - shares @ slope) - _PRIOR * (1 / members - shares)) / rows

    found = minimize(
        loss, np.zeros(members), jac=True, method="L-BFGS-B", options={"gtol": 1e-7, "ftol": 1e-11}
    )
    return np.asarray(softmax(found.x))
