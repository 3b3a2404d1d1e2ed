"""fewpair for Python programs and notebooks.

    model = fewpair.fit(table, x="x_*", y="y_*")
    model.conditional(new_rows).sample(100, seed=0)

Only `fit` loads torch.
"""

from typing import TYPE_CHECKING, Any

from fewpair.model.conditional import Conditional
from fewpair.model.errors import InputError
from fewpair.model.model import Model, load
from fewpair.training.python import fit

if TYPE_CHECKING:
    from fewpair.training.estimators import Classifier, Regressor

__all__ = ["Classifier", "Conditional", "InputError", "Model", "Regressor", "fit", "load"]


def __getattr__(name: str) -> Any:
    if name not in ("Classifier", "Regressor"):
        raise AttributeError(f"module 'fewpair' has no attribute {name!r}")
    # Only now, since scikit-learn takes a second to import.
    from fewpair.training import estimators

    return getattr(estimators, name)
