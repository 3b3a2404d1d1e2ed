"""fewpair as scikit-learn estimators. An empty y marks a row of unpaired x."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fewpair.model.answers.conditional import Conditional
from fewpair.model.arrays import Flags, Floats
from fewpair.model.cells.frames import as_column, as_frame
from fewpair.model.cells.text import respell
from fewpair.training.api.python import fit

_LABEL = "y"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        preset: str = "default",
        objective: str = "auto",
        covariance: str = "auto",
        gates: int | None = None,
        components: int | None = None,
        steps: int | None = None,
        device: str = "auto",
        random_state: Any = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        """`options` are any others of `fewpair.fit`, such as `bounds` and `categories`."""
        self.preset, self.objective, self.covariance = preset, objective, covariance
        self.gates, self.components, self.steps = gates, components, steps
        self.device, self.random_state, self.options = device, random_state, options

    def conditional(self, X: Any) -> Conditional:
        """The whole distribution of y for each row."""
        check_is_fitted(self)
        return self.model_.conditional(self._rows(X, reset=False))

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """A frame stays one, since its columns may hold labels and dates."""
        least = 3 if reset else 1
        if (frame := as_frame(X, "X")) is not None:
            validate_data(self, X, reset=reset, skip_check_array=True)
            known = frame.names if reset else self.model_.x_columns
            if hasattr(self, "feature_names_in_") or set(respell(frame.names, known)) == set(known):
                return X
            # scikit-learn takes other columns whose names are not text by position.
            return frame.frame.rename(
                dict(zip(frame.frame.columns, known, strict=True))
            ).to_native()
        checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": least}
        return validate_data(self, X, reset=reset, accept_sparse="csr", **checks)

    def _fit(self, X: Any, y: Any, unpaired_y: Any) -> Self:
        options = self.get_params()
        seed, others = options.pop("random_state"), options.pop("options") or {}
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        sides = {"paired_x": X, "paired_y": y, "unpaired_y": unpaired_y}
        self.model_ = fit(**sides, **({"progress": False, "seed": int(seed)} | options | others))
        return self

    def _require(self, y: Any) -> None:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Regressor(MultiOutputMixin, RegressorMixin, _Estimator):  # type: ignore[misc]
    """`predict` gives means, `conditional` the distribution, and `model_` is the fewpair model."""

    def fit(self, X: Any, y: Any, unpaired_y: Any = None) -> Self:
        self._require(y)
        X, values = self._rows(X, reset=True), _numbers(y)
        check_consistent_length(X, values)
        self._flat = values.ndim == 1
        # y keeps its names, for the report and for `bounds`.
        frame, column = as_frame(y, "y"), as_column(y)
        width = values.size // len(values)
        names = frame.names if frame is not None else [column[0] or _LABEL] if column else None

        def named(rows: Floats) -> dict[str, Floats]:
            columns = rows.reshape(len(rows), -1).T
            if len(columns) != width:
                raise ValueError(f"unpaired_y has {len(columns)} columns, but y has {width}")
            return dict(zip(names or [f"y{at}" for at in range(width)], columns, strict=True))

        if unpaired_y is None or (frame is not None and as_frame(unpaired_y, "y") is not None):
            return self._fit(X, named(values), unpaired_y)
        return self._fit(X, named(values), named(_numbers(unpaired_y)))

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        summary = self.conditional(X).summary()
        mean, std = (each[:, 0] if self._flat else each for each in (summary.mean, summary.std))
        return (mean, std) if return_std else mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², of each column's filled cells, averaged over the columns."""
        means = self.conditional(X).mean()
        weights = np.ones(len(means)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(truth[own], mean[own], sample_weight=weights[own])
            for truth, mean in zip(_numbers(y).reshape(means.shape).T, means.T, strict=True)
            if (own := ~np.isnan(truth)).any()
        ]
        return float(np.mean(scores)) if scores else np.nan


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A label that is None or NaN is empty. −1 is a label like any other."""

    def fit(self, X: Any, y: Any, unpaired_y: Any = None) -> Self:
        self._require(y)
        X, sides = self._rows(X, reset=True), [_labels(y)]
        check_consistent_length(X, sides[0][0])
        sides += [] if unpaired_y is None else [_labels(unpaired_y)]
        filled = np.concatenate([labels[own] for labels, own in sides])
        # Numbers beside None came as objects.
        is_text = all(isinstance(each, str) for each in filled)
        filled = filled if is_text or filled.dtype != object else np.array(filled.tolist())
        check_classification_targets(filled)
        self.classes_ = np.unique(filled)
        # As text, in the order of `classes_`, since a label such as "NA" would read as empty.
        texts = np.array([f"class {at:03}" for at in range(len(self.classes_))], object)
        coded = [{_LABEL: np.full(len(labels), None)} for labels, _ in sides]
        for table, (labels, own) in zip(coded, sides, strict=True):
            table[_LABEL][own] = texts[self.classes_.searchsorted(labels[own].astype(filled.dtype))]
        return self._fit(X, coded[0], coded[1] if coded[1:] else None)

    def predict_proba(self, X: Any) -> Floats:
        return self.conditional(X).probabilities(_LABEL).astype(float)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        (labels, own), found = _labels(y), self.predict(X)
        weights = None if sample_weight is None else np.asarray(sample_weight)[own]
        return accuracy_score(labels[own].tolist(), found[own].tolist(), sample_weight=weights)


def _numbers(y: Any) -> Floats:
    return check_array(
        y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y"
    )


def _labels(y: Any) -> tuple[np.ndarray, Flags]:
    """The labels, and which are filled."""
    column = as_column(y)
    y = column[1] if column else np.array(y, object) if isinstance(y, list | tuple) else y
    labels = column_or_1d(y, warn=True)
    return labels, np.array([not _is_empty(each) for each in labels.tolist()], bool)


def _is_empty(label: Any) -> bool:
    """None, NaN, or pandas' NA, whose comparisons give no boolean."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)
