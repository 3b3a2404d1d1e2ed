"""Whether a new version is safe to become the default, when its request didn't say."""

from collections.abc import Iterator

from fewpair.app.store.descriptions import Description
from fewpair.model.cells.text import quoted


def objection(new: Description, default: Description | None) -> str | None:
    """Why it is not, if it is not."""
    reasons = []
    if default and (change := next(_changes(new, default), None)):
        reasons.append(f"its columns differ from the default version's ({change})")
    # A first version replaces nothing, so it is served whatever its verdict.
    if default and _has_no_gain(new) and not _has_no_gain(default):
        reasons.append("its held-out pairs confirm no gain over ignoring x")
    return ", and ".join(reasons) or None


def _has_no_gain(version: Description) -> bool:
    return bool(version.report and version.report.skill and not version.report.skill.learned)


def _changes(new: Description, old: Description) -> Iterator[str]:
    """What would break a caller. Cells and labels go by position, so their order counts."""
    for side, ours, theirs in (("x", new.x_shape, old.x_shape), ("y", new.y_shape, old.y_shape)):
        if ours != theirs:
            yield f"{side} has another image shape"
    yield from _renamed("x", new.x_columns, old.x_columns)
    yield from _renamed("y", new.y_columns, old.y_columns)
    for now, before in zip(new.inputs, old.inputs, strict=False):
        if now.type != before.type and "ignored" not in (now.type, before.type):
            yield f"{quoted(now.name)} is a {now.type}, and was a {before.type}"
    for name in new.y_columns:
        labels, earlier = new.y_categories.get(name, []), old.y_categories.get(name, [])
        if bool(labels) != bool(earlier):
            yield f"{quoted(name)} is {'now' if labels else 'no longer'} a category"
        yield from _renamed(f"the category {quoted(name)}", labels, earlier)


def _renamed(owner: str, names: list[str], earlier: list[str]) -> Iterator[str]:
    now, before = set(names), set(earlier)
    yield from (f"{owner} lacks {quoted(name)}" for name in earlier if name not in now)
    yield from (f"{owner} also has {quoted(name)}" for name in names if name not in before)
    if names != earlier:
        yield f"{owner} is in another order"
