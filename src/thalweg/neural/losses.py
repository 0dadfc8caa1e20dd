"""How outputs are judged. Each loss is twice a negative log-likelihood, so that the squared error is one of them."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit


class SquaredLoss:
    has_scale = True  # the noise's, which has to be estimated too

    def link(self, outputs: np.ndarray) -> np.ndarray:
        """The prediction. Half the loss's slope is that less the target."""
        return outputs

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def of(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For each sample."""
        return np.square(outputs - targets).sum(axis=-2)

    def pulls(self, predictions: np.ndarray) -> Iterator[np.ndarray]:
        """Combinations of the outputs, the sum of whose squares is half the loss's curvature."""
        for k in range(len(predictions)):
            pull = np.zeros(predictions.shape)
            pull[k] = self._spread(predictions[k])
            yield pull

    def _spread(self, prediction: np.ndarray) -> np.ndarray | float:
        return 1.0


class LogisticLoss(SquaredLoss):
    """Each output is the log-odds of a label of its own."""

    has_scale = False

    def link(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs)

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        return logit(predictions.clip(1e-15, 1 - 1e-15))

    def of(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return 2 * np.logaddexp(0, outputs * (1 - 2 * targets)).sum(axis=-2)

    def _spread(self, prediction: np.ndarray) -> np.ndarray:
        return np.sqrt(prediction * (1 - prediction))


class SoftmaxLoss(SquaredLoss):
    has_scale = False

    def link(self, outputs: np.ndarray) -> np.ndarray:
        odds = np.exp(outputs - outputs.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(predictions.clip(1e-15))

    def of(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        lowered = outputs - outputs.max(axis=-2, keepdims=True)
        return 2 * (np.log(np.exp(lowered).sum(axis=-2)) - (lowered * targets).sum(axis=-2))

    def pulls(self, predictions: np.ndarray) -> Iterator[np.ndarray]:
        for k, root in enumerate(np.sqrt(predictions)):
            pull = -root * predictions
            pull[k] += root
            yield pull


LOSSES = {"identity": SquaredLoss(), "logistic": LogisticLoss(), "softmax": SoftmaxLoss()}
