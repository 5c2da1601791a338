"""Temperatures, isotonic maps and logistic models."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression, minimize, minimize_scalar

from depthcal.fitting.arrays import pick, softmax

TEMPERATURES = (0.01, 100.0)  # the bounds of the search


def fit_temperature(logprobs: NDArray, target: NDArray) -> float:
    """The divisor of (items, choices) log-probabilities that minimises log loss."""
    shifted = np.ascontiguousarray((logprobs - logprobs.max(axis=1, keepdims=True)).T, dtype=float)
    right = float(pick(shifted.T, target).mean())

    def loss(log_temperature: float) -> float:
        scale = np.exp(-log_temperature)
        return float(np.log(np.exp(shifted * scale).sum(axis=0)).mean() - scale * right)

    best = minimize_scalar(loss, bounds=np.log(TEMPERATURES), method="bounded", options={"xatol": 1e-4})
    return float(np.exp(best.x))


def is_at_bound(temperature: float) -> bool:
    """Whether the search ran into its end, as when no temperature can match the accuracy."""
    return not 1.01 * TEMPERATURES[0] < temperature < 0.99 * TEMPERATURES[1]


def fit_temperatures(logprobs: NDArray, target: NDArray) -> NDArray:
    """`fit_temperature` for all layers at once, by bisection. `target` is (items, layers)."""
    scores = (logprobs - logprobs.max(axis=-1, keepdims=True)).astype(np.float32)
    finite = np.where(np.isfinite(scores), scores, 0)
    right = np.take_along_axis(scores, target[..., None], axis=-1).mean(axis=(0, 2))
    low, high = (np.full(scores.shape[1], bound, dtype=np.float32) for bound in np.log(TEMPERATURES))
    for _ in range(14):
        middle = (low + high) / 2
        weights = np.exp(scores * np.exp(-middle)[:, None])
        too_sharp = (np.einsum("ilc,ilc->il", weights, finite) / weights.sum(axis=-1)).mean(axis=0) > right
        low, high = np.where(too_sharp, middle, low), np.where(too_sharp, high, middle)
    return np.exp((low + high) / 2, dtype=float)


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


def fit_wide_logit(
    features: NDArray, target: NDArray, penalty: NDArray | float, pad: NDArray, start: NDArray | None = None
) -> NDArray:
    """`fit_logit` towards zero, for thousands of features, whose Hessian would cost too much."""
    flat = features.reshape(-1, features.shape[-1])
    scale = 1 / np.sqrt(
        np.broadcast_to(penalty, flat.shape[1]) + len(features) / 4
    )  # evens out the curvature

    def loss_and_gradient(scaled: NDArray) -> tuple[float, NDArray]:
        weights = scaled * scale
        errors = softmax((flat @ weights.astype(flat.dtype)).reshape(features.shape[:2]) + pad)
        loss = -np.log(np.maximum(pick(errors, target), 1e-300)).sum() + (penalty * weights) @ weights / 2
        errors[np.arange(len(errors)), target] -= 1
        return loss, (errors.ravel().astype(flat.dtype) @ flat + penalty * weights) * scale

    first = np.zeros(flat.shape[1]) if start is None else start / scale
    options = {"maxiter": 200, "ftol": 1e-6}
    return minimize(loss_and_gradient, first, jac=True, method="L-BFGS-B", options=options).x * scale
