"""The columns of a format 2 manifest, as the present format has them."""

from typing import Any

# By how much of their total format 2 let shares miss it.
_SHARES_TOLERANCE = 0.025


def with_upgraded_columns(fields: dict[str, Any]) -> dict[str, Any]:
    fields = dict(fields)
    shares = fields.pop("shares", [])
    fields["relations"] = list(map(_relation, shares)) if isinstance(shares, list) else shares
    return fields


def _relation(shares: Any) -> Any:
    """Shares were rescaled and not rounded again. Anything malformed is left for validation."""
    match shares:
        case {"columns": list(columns), "total": int(total) | float(total)}:
            return shares | {
                "coefficients": [1.0] * len(columns),
                "tolerance": _SHARES_TOLERANCE * total,
                "discrete": False,
            }
    return shares
