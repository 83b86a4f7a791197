"""A learner with rounds and a sampler, written against the package's seams as a third party would."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from nbkit.learners.base import Learner, StagedFit
from nbkit.learners.fitted import Fitted
from nbkit.tuning.sampling.sampler import DONE, NOT_YET, Sampler


class Settings(BaseEstimator):
    def __init__(self, rate=0.1, steps=50):
        self.rate, self.steps = rate, steps


@dataclass(eq=False)
class Line(Fitted):
    weights: np.ndarray

    def outputs(self, prepared):
        return self.weights[0] + prepared.to_numpy(float) @ self.weights[1:]

    def to_state(self, parts):
        return {"kind": "descent", "weights": self.weights.tolist()}


class Descending(StagedFit):
    def __init__(self, rate, problem, data):
        super().__init__(Line(problem, np.zeros(1 + data.training.prepared.shape[1])), data)
        self.rate, self.design = rate, np.c_[np.ones(len(data.training.truth)), data.training.prepared]

    def advance(self, rounds=1):
        for _ in range(rounds):
            residuals = self.data.training.truth - self.design @ self.fitted.weights
            self.fitted.weights += self.rate * residuals @ self.design / len(residuals)
        self.rounds += rounds


class Descent(Learner):
    """Least squares by gradient descent."""

    name, tasks, round_parameter = "descent", ("regression",), "steps"

    def create(self, task):
        return Settings()

    def start(self, estimator, problem, data):
        return Descending(estimator.rate, problem, data)

    def open(self, state, problem, part):
        return Line(problem, np.array(state["weights"]))


class Shrinking(Sampler):
    """Divides the rate by four, two trials ahead of what it has heard, until it hears of a stopped point."""

    def __init__(self):
        self.asked, self.heard = 0, []

    def ask(self):
        if self.asked - len(self.heard) == 2:
            return NOT_YET
        if self.asked == 12 or any(each.status == "stopped" for trial in self.heard for each in trial):
            return DONE
        self.asked += 1
        return [{"rate": 0.8 / 4 ** (self.asked - 1), "steps": steps} for steps in (30, 50 + 10 * self.asked)]

    def tell(self, trial):
        self.heard.append(trial)
