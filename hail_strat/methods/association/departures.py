"""Whether the residuals depart from a model's assumptions by more than chance would."""

import math

import numpy as np

#: The standard normal deviates with upper tails of 1e-3, 5e-4 and 2.5e-4.
Z_1_IN_1000, Z_1_IN_2000, Z_1_IN_4000 = 3.090, 3.291, 3.481
#: The test of kurtosis needs this many samples.
MIN_SAMPLES = 20


def chi_square_quantile(degrees: np.ndarray | int, z: float) -> np.ndarray:
    """The value with the same upper tail as the normal deviate ``z`` (Wilson and Hilferty)."""
    variance = 2 / (9 * np.maximum(degrees, 1))
    quantile: np.ndarray = degrees * (1 - variance + z * np.sqrt(variance)) ** 3
    return quantile


def is_skewed_or_heavy_tailed(residuals: np.ndarray) -> bool:
    """True of one normal sample in a thousand, whatever its size."""
    n, centred = len(residuals), residuals - residuals.mean()
    if n < MIN_SAMPLES or not centred.any():
        return False
    standard = centred / centred.std()
    squares = standard**2
    return (
        abs(skewness_deviate(squares @ standard / n, n)) > Z_1_IN_4000
        or kurtosis_deviate(squares @ squares / n, n) > Z_1_IN_2000
    )


def skewness_deviate(skewness: float, n: int) -> float:
    """D'Agostino's transformation to a standard normal."""
    standard = skewness * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    kurtosis = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    shape = math.sqrt(2 * (kurtosis - 1)) - 1
    return math.asinh(standard * math.sqrt((shape - 1) / 2)) / math.sqrt(math.log(shape) / 2)


def kurtosis_deviate(kurtosis: float, n: int) -> float:
    """Anscombe and Glynn's transformation to a standard normal."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    skewness = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skewness *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    degrees = 6 + 8 / skewness * (2 / skewness + math.sqrt(1 + 4 / skewness**2))
    shifted = 1 + standard * math.sqrt(2 / (degrees - 4))
    if shifted <= 0:
        return -math.inf
    return (1 - 2 / (9 * degrees) - math.pow((1 - 2 / degrees) / shifted, 1 / 3)) * math.sqrt(4.5 * degrees)
