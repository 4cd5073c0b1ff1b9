"""An adaptive neuro-fuzzy inference system (ANFIS) that follows one degree as a program runs.

    IF the analysis says that it holds   AND it held lately      THEN 1 + a₁ + b₁ · lately
    IF the analysis says that it fails   AND it held lately      THEN 0 + a₂ + b₂ · lately

Two more rules are for "it failed lately". The answer is the consequents' mean, weighted by how far each rule
applies. Every a and b starts at 0, so the first answer is the static degree. They are refitted by least squares, in
which older samples count less.
"""

import numpy as np
from numpy.typing import NDArray

#: What a sample's weight is multiplied by when a newer one arrives.
_FORGETTING = 0.8
#: How many samples the default consequents count for.
_TRUST_IN_DEFAULTS = 0.003
#: A sample also counts a little for the rules that apply after it, which may never have applied before.
_PERSISTENCE = 0.1
_COEFFICIENTS = 8


class Anfis:
    def __init__(self, static: float) -> None:
        self.static = self._lately = static
        # The normal equations of the fit.
        self._gram = np.zeros((_COEFFICIENTS, _COEFFICIENTS))
        self._moments = np.zeros(_COEFFICIENTS)

    @property
    def degree(self) -> float:
        """The estimate for the next sample."""
        coefficients = np.linalg.solve(self._gram + _TRUST_IN_DEFAULTS * np.eye(_COEFFICIENTS), self._moments)
        return float(np.clip(self.static + self._features() @ coefficients, 0, 1))

    def learn(self, sample: float, weight: float = 1.0) -> None:
        """`sample` is how far the fact held in the latest stretch of the run. A short stretch has a weight below 1."""
        self._gram *= _FORGETTING**weight
        self._moments *= _FORGETTING**weight
        self._add(sample, weight)
        self._lately += weight * (sample - self._lately)
        self._add(sample, weight * _PERSISTENCE)

    def _add(self, sample: float, weight: float) -> None:
        features = self._features()
        self._gram += weight * np.outer(features, features)
        self._moments += weight * (sample - self.static) * features

    def _features(self) -> NDArray[np.float64]:
        strengths = np.outer([self.static, 1 - self.static], [self._lately, 1 - self._lately])
        return np.outer(strengths, [1, self._lately]).ravel()
