"""fewpair for Python programs and notebooks.

    model = fewpair.fit(table, x="x_*", y="y_*")
    model.conditional(new_rows).sample(100, seed=0)

Only `fit` loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewpair.model.errors import InputError

__all__ = ["Classifier", "Conditional", "InputError", "Model", "Regressor", "fit", "load"]
# Loaded on first use, so that the command is in charge of Ctrl-C before any library loads.
_HOMES = {
    "Conditional": "fewpair.model.answers.conditional",
    "Model": "fewpair.model.model",
    "load": "fewpair.model.model",
    "fit": "fewpair.training.api.python",
    "Classifier": "fewpair.training.api.estimators",
    "Regressor": "fewpair.training.api.estimators",
}

if TYPE_CHECKING:
    from fewpair.model.answers.conditional import Conditional
    from fewpair.model.model import Model, load
    from fewpair.training.api.estimators import Classifier, Regressor
    from fewpair.training.api.python import fit
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'fewpair' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
