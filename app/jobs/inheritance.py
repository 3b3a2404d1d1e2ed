"""A job that starts from the request of an earlier version."""

from pydantic import ValidationError

from fewpair.app.errors import ConflictError, NotFoundError
from fewpair.app.store.jobs import JobRequest
from fewpair.app.store.store import Store
from fewpair.model.errors import InputError
from fewpair.training.data.options import options_from

# Forcing one version to be the default says nothing of the next.
_NOT_INHERITED = {"promote", "from_version"}


def completed(store: Store, request: JobRequest) -> JobRequest:
    """The whole request: the earlier one, with these datasets added and these fields changed."""
    if (version := request.from_version) is None:
        return request
    if (job := store.models.version(request.model, version).job) is None:
        message = f"version {version} was uploaded, so it has no request to start from"
        raise ConflictError(message, field="from_version")
    earlier = store.jobs.get(job).request
    if request.datasets and not earlier.datasets:
        message = f"version {version} had its sides apart: give sides such as unpaired_x"
        raise InputError(f"{message}, not datasets", field="datasets")
    given = request.model_dump(exclude_unset=True, exclude={"from_version"})
    fields = earlier.model_dump(exclude=_NOT_INHERITED) | given
    fields["datasets"] = list(dict.fromkeys([*earlier.datasets, *request.datasets]))
    fields["options"] = options_from(earlier.options.model_dump() | given.get("options", {}))
    try:
        whole = JobRequest.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        message = f"together with the request of version {version}: {problem}"
        raise InputError(message, field="from_version") from None
    for dataset_id in set(whole.dataset_ids) - set(request.dataset_ids):
        try:
            store.datasets.get(dataset_id)
        except NotFoundError:
            message = f"version {version} was trained on dataset {dataset_id!r}, since deleted"
            raise ConflictError(f"{message}: send a whole request", field="from_version") from None
    return whole.model_copy(update={"from_version": version})
