"""What a trained estimator offers beside its predictions."""

from typing import Any

from sklearn.utils.validation import check_is_fitted


class Presentable:
    def plot(self, ax: Any = None) -> Any:
        """Draw a network's learning curve, or the trade-off of size and error that a search has found."""
        from thalweg.plot import networks

        check_is_fitted(self)
        return (networks.tradeoff if hasattr(self, "tradeoff_") else networks.learning_curve)(self, ax=ax)

    def save(self, path: Any) -> None:
        """Write it as JSON, for `thalweg.load`. The file is replaced whole or not at all."""
        from thalweg.storage import save

        check_is_fitted(self)
        save(self, path)
