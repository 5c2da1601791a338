"""Temperatures, isotonic maps and logistic models. SciPy is imported on use, as only fitting needs it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from depthcal.calibration.fitting.arrays import pick, softmax

TEMPERATURES = (0.01, 100.0)  # the bounds of the search


def fit_temperature(logprobs: NDArray, target: NDArray) -> float:
    """Return the temperature that minimises the log loss of (items, choices) log-probabilities."""
    from scipy.optimize import minimize_scalar

    shifted = np.ascontiguousarray((logprobs - logprobs.max(axis=1, keepdims=True)).T, dtype=float)
    right = float(pick(shifted.T, target).mean())

    def loss(log_temperature: float) -> float:
        scale = np.exp(-log_temperature)
        return float(np.log(np.exp(shifted * scale).sum(axis=0)).mean() - scale * right)

    best = minimize_scalar(loss, bounds=np.log(TEMPERATURES), method="bounded", options={"xatol": 1e-4})
    return float(np.exp(best.x))


def is_at_bound(temperature: float) -> bool:
    """Return whether a temperature is at a bound of the search, as when none can match the accuracy."""
    return not 1.01 * TEMPERATURES[0] < temperature < 0.99 * TEMPERATURES[1]


def fit_temperatures(logprobs: NDArray, target: NDArray) -> NDArray:
    """Return (layers,) temperatures, fitted as by `fit_temperature` but all at once, by bisection.

    `logprobs` is (items, layers, choices), and `target` is (items, layers).
    """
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
    """Return the knots [x, y] of the isotonic map from confidence to accuracy, for `np.interp`."""
    from scipy.optimize import isotonic_regression

    levels, index, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    fitted = isotonic_regression(np.bincount(index, correct) / counts, weights=counts)
    knots = np.unique([*fitted.blocks[:-1], *(fitted.blocks[1:] - 1)])
    return [levels[knots].tolist(), fitted.x[knots].tolist()]


def _newton(
    evaluate: Callable[[NDArray], tuple[float, NDArray]],
    derivatives: Callable[[NDArray], tuple[NDArray, NDArray]],
    penalty: NDArray | float,
    prior: NDArray,
) -> NDArray:
    """Return the weights that minimise a log loss plus penalty/2 * (weights - prior)^2.

    `evaluate` gives the loss and the probabilities under some weights, and `derivatives` gives the loss's
    gradient and Hessian from those probabilities.
    """
    penalty = np.broadcast_to(penalty, prior.shape)
    weights = prior.astype(float)
    loss, probabilities = evaluate(weights)
    for _ in range(50):
        gradient, hessian = derivatives(probabilities)
        gradient = gradient + penalty * (weights - prior)
        step = np.linalg.solve(hessian + np.diag(penalty), gradient)
        if step @ gradient < 1e-6:
            break
        for _ in range(40):
            new_loss, probabilities = evaluate(weights - step)
            new_loss += penalty @ (weights - step - prior) ** 2 / 2
            if new_loss <= loss:
                break
            step = step / 2
        weights, loss = weights - step, new_loss
    return weights


def fit_logit(
    features: NDArray, target: NDArray, penalty: NDArray | float, prior: NDArray, pad: NDArray | float = 0.0
) -> NDArray:
    """Fit a conditional logit, and return the weights by which (items, choices, features) score a choice.

    It minimises the summed log loss, shrunk towards `prior`. `pad` is added to the scores, and is -inf for
    choices that do not exist. scikit-learn has neither per-choice features nor shrinkage towards a prior.
    """
    columns = np.ascontiguousarray(features.T, dtype=float)  # (features, choices, items)
    flat = columns.reshape(len(columns), -1)
    is_right = np.arange(features.shape[1])[:, None] == target
    right, padding = flat @ is_right.ravel(), np.asfortranarray(pad).T

    def evaluate(weights: NDArray) -> tuple[float, NDArray]:
        probabilities = softmax(((weights @ flat).reshape(is_right.shape) + padding).T).T
        return -np.log(np.maximum(pick(probabilities.T, target), 1e-300)).sum(), probabilities

    def derivatives(probabilities: NDArray) -> tuple[NDArray, NDArray]:
        expected = np.einsum("ci,fci->fi", probabilities, columns)
        scaled = flat * np.sqrt(probabilities).ravel()
        return expected.sum(axis=1) - right, scaled @ scaled.T - expected @ expected.T

    return _newton(evaluate, derivatives, penalty, prior)


def fit_binary(features: NDArray, correct: NDArray, penalty: NDArray | float, prior: NDArray) -> NDArray:
    """Return the weights of a logistic regression of `correct` on (items, features), shrunk to `prior`."""
    signed = np.ascontiguousarray(features.T * np.where(correct, 1.0, -1.0))

    def evaluate(weights: NDArray) -> tuple[float, NDArray]:
        likelihood = 1 / (1 + np.exp(np.minimum(-weights @ signed, 690)))
        return -np.log(likelihood).sum(), likelihood

    def derivatives(likelihood: NDArray) -> tuple[NDArray, NDArray]:
        return signed @ (likelihood - 1), (signed * (likelihood * (1 - likelihood))) @ signed.T

    return _newton(evaluate, derivatives, penalty, prior)


def fit_wide_logit(
    features: NDArray, target: NDArray, penalty: NDArray | float, pad: NDArray, start: NDArray | None = None
) -> NDArray:
    """Fit as `fit_logit` does with a zero prior, for thousands of features, whose Hessian costs too much."""
    from scipy.optimize import minimize

    flat = features.reshape(-1, features.shape[-1])
    # Rescaling the weights evens out the curvature.
    scale = 1 / np.sqrt(np.broadcast_to(penalty, flat.shape[1]) + len(features) / 4)

    def loss_and_gradient(scaled: NDArray) -> tuple[float, NDArray]:
        weights = scaled * scale
        errors = softmax((flat @ weights.astype(flat.dtype)).reshape(features.shape[:2]) + pad)
        loss = -np.log(np.maximum(pick(errors, target), 1e-300)).sum() + (penalty * weights) @ weights / 2
        errors[np.arange(len(errors)), target] -= 1
        return loss, (errors.ravel().astype(flat.dtype) @ flat + penalty * weights) * scale

    first = np.zeros(flat.shape[1]) if start is None else start / scale
    options = {"maxiter": 200, "ftol": 1e-6}
    best = minimize(loss_and_gradient, first, jac=True, method="L-BFGS-B", options=options)
    return best.x * scale
