"""The small fits that methods share."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression, minimize_scalar

from depthcal.methods.base import pick, softmax

_TEMPERATURES = (0.01, 100.0)


def fit_temperature(logprobs: NDArray, target: NDArray) -> float:
    """The divisor of (items, choices) log-probabilities that minimises log loss."""
    shifted = np.ascontiguousarray((logprobs - logprobs.max(axis=1, keepdims=True)).T, dtype=float)
    right = float(pick(shifted.T, target).mean())

    def loss(log_temperature: float) -> float:
        scale = np.exp(-log_temperature)
        return float(np.log(np.exp(shifted * scale).sum(axis=0)).mean() - scale * right)

    best = minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded", options={"xatol": 1e-4})
    return float(np.exp(best.x))


def fit_isotonic(confidence: NDArray, correct: NDArray) -> list[list[float]]:
    """The knots [x, y] of the best rising map from confidence to accuracy, for `np.interp`."""
    levels, index, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    fitted = isotonic_regression(np.bincount(index, correct) / counts, weights=counts)
    knots = np.unique([*fitted.blocks[:-1], *(fitted.blocks[1:] - 1)])
    return [levels[knots].tolist(), fitted.x[knots].tolist()]


def fit_logit(
    features: NDArray, target: NDArray, penalty: NDArray | float, prior: NDArray, pad: NDArray | float = 0.0
) -> NDArray:
    """A conditional logit: the weights by which (items, choices, features) score each choice.

    Minimises summed log loss plus penalty/2 * (weights - prior)^2 by Newton's method. `pad` is
    added to the scores, and is -inf for choices that do not exist. scikit-learn has neither
    per-choice features nor shrinkage towards a prior.
    """
    flat = features.reshape(-1, features.shape[-1])
    right = pick(features.swapaxes(1, 2), target).sum(axis=0)
    penalty = np.broadcast_to(penalty, prior.shape)

    def evaluate(weights: NDArray) -> tuple[float, NDArray]:
        probabilities = softmax((flat @ weights).reshape(features.shape[:2]) + pad)
        loss = -np.log(np.maximum(pick(probabilities, target), 1e-300)).sum()
        return loss + penalty @ (weights - prior) ** 2 / 2, probabilities

    weights = prior.astype(float)
    loss, probabilities = evaluate(weights)
    for _ in range(50):
        expected = np.einsum("ic,icf->if", probabilities, features)
        gradient = expected.sum(axis=0) - right + penalty * (weights - prior)
        scaled = flat * np.sqrt(probabilities).reshape(-1, 1)
        step = np.linalg.solve(scaled.T @ scaled - expected.T @ expected + np.diag(penalty), gradient)
        if step @ gradient < 1e-6:
            break
        for _ in range(40):
            new_loss, new_probabilities = evaluate(weights - step)
            if new_loss <= loss:
                break
            step = step / 2
        weights, loss, probabilities = weights - step, new_loss, new_probabilities
    return weights


def fit_binary(features: NDArray, correct: NDArray, penalty: NDArray | float, prior: NDArray) -> NDArray:
    """Logistic regression of `correct` on (items, features), shrunk towards `prior`."""
    paired = np.stack([features, np.zeros_like(features)], axis=1)
    return fit_logit(paired, (~correct).astype(int), penalty, prior)
