"""A reader of model files that follows docs/model-file.md, and imports nothing from fewpair."""

import json
import os
import zipfile
from itertools import pairwise

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from scipy.linalg import sqrtm
from scipy.special import log_softmax, logsumexp, softmax

ARRAYS = ("centre", "rotation", "log_weights", "means", "covariances")
LOW_RANK = ("centre", "noise", "axes", "units")


def knot_of(transform):
    return transform["knot"] if transform["bent"] else 0.0


def transformed(value, transform):
    t, knot = (value - transform["centre"]) / transform["scale"], knot_of(transform)
    inner = np.clip(t, -np.sinh(knot), np.sinh(knot))
    angle = np.arcsinh(inner) + (t - inner) / np.cosh(knot)
    return (angle - transform["shift"]) / transform["unit"]


def slope(value, transform):
    t = (value - transform["centre"]) / transform["scale"]
    curved = np.minimum(np.hypot(1, t), np.cosh(knot_of(transform)))
    return transform["scale"] * transform["unit"] * curved


def bounds(column):
    low, high = column["low"], column["high"]
    return -np.inf if low is None else low, np.inf if high is None else high


def decoded(u, column):
    transform = column["transform"]
    angle, knot = u * transform["unit"] + transform["shift"], knot_of(transform)
    inner = angle.clip(-knot, knot)
    t = np.sinh(inner) + (angle - inner) * np.cosh(knot)
    return allowed(t * transform["scale"] + transform["centre"], column)


def allowed(values, column):
    if levels := column["levels"]:
        values = np.take(levels, abs(values[:, None] - levels).argmin(axis=1))
    return (values.round() if column["whole"] else values).clip(*bounds(column))


def settled(v, relation, columns, rng):
    """Steps 1 to 4, for draws [draw, term] of a relation that shares no column."""
    v, a = projected(v, relation, columns), np.array(relation["coefficients"])
    discrete = np.array([bool(each["whole"] or each["levels"]) for each in columns])
    if not relation["discrete"] or not discrete.any():
        return v
    if all(each["whole"] and not each["levels"] for each in columns) and (abs(a) == 1).all():
        sums = (v * a).cumsum(axis=1).round(6) + rng.random((len(v), 1))
        return np.diff(np.floor(sums), axis=1, prepend=0) * a
    for at in np.flatnonzero(discrete):
        v[:, at] = allowed(v[:, at], columns[at])
    return projected(v, relation, columns, ~discrete)


def projected(v, relation, columns, free=True):
    a, (low, high) = np.array(relation["coefficients"]), np.array(list(map(bounds, columns))).T
    slopes = np.transpose(
        [slope(each, c["transform"]) for each, c in zip(v.T, columns, strict=True)]
    )
    w = np.where(np.isfinite(low), v - low, slopes) / abs(a)
    loose = np.ones(v.shape) * free
    for _ in range(50):
        w_now = np.where((w * loose).any(axis=1, keepdims=True), w * loose, loose / a**2)
        moved = v + w_now * a * ((relation["total"] - v @ a) / (w_now @ a**2))[:, None]
        v = moved.clip(low, high)
        loose *= v == moved
    return v


def broken(y, relation):
    terms = y[relation["columns"]] * relation["coefficients"]
    return abs(terms.sum() - relation["total"]) > relation["tolerance"] + 1e-6 * abs(terms).sum()


def reachable(value, column):
    slack, (low, high) = 1e-6 * column["transform"]["scale"], bounds(column)
    on_level = np.isclose(value, column["levels"] or value, 1e-6, slack).any()
    return on_level and low - slack <= value <= high + slack


class Reader:
    """The distribution of y for one row of x: numbers, seconds, labels as in the file, and None."""

    def __init__(self, path, row):
        with zipfile.ZipFile(path) as self.file:
            self.manifest = json.loads(self.file.read("manifest.json"))
            self.network = onnxruntime.InferenceSession(self.file.read("network.onnx"))
            self.posterior = onnxruntime.InferenceSession(self.file.read("posterior.onnx"))
            self.spec, columns = self.manifest["distribution"], self.manifest["y_columns"]
            self.is_label = np.array([column["kind"] == "label" for column in columns])
            self.numbers = [column for column in columns if column["kind"] == "number"]
            self.sizes = [len(each["categories"]) for each in columns if each["kind"] == "label"]
            width = self.spec["rank"] or max(1, len(self.numbers))
            imputations, found = self.encode(*self.reduced(row)), []
            self.features = imputations[0]
            self.plain = np.zeros(width), np.ones(width)
            if self.fade > 0:
                gate = [np.log(self.fade)], np.zeros((1, width + sum(self.sizes)))
                found += self.gaussians("marginal", self.spec["marginal"], *gate, *self.plain)
            for features in imputations if self.fade < 1 else []:
                found += self.tilted(features, (1 - self.fade) / len(imputations))
            arrays = map(np.array, zip(*found, strict=True))
            self.log_masses, self.means, self.roots, *self.tables = arrays
            if self.spec["rank"]:
                self.lift()

    def reduced(self, row):
        """The columns and their cells, with components in place of any block."""
        pairs, spec = (
            list(zip(self.manifest["x_columns"], row, strict=True)),
            self.manifest["reduction"],
        )
        v = self.block = np.array([cell for each, cell in pairs if each["kind"] == "block"], float)
        pairs, totals = [pair for pair in pairs if pair[0]["kind"] != "block"], []
        if spec:
            if spec["total"]:
                s = np.nansum(v.clip(min=0))
                v, totals = np.log1p(v.clip(min=0) * spec["total"] / s), [np.log1p(s)]
            centred = np.nan_to_num(v - self.array("reduction/centre"))
            self.prepared = centred + self.array("reduction/centre")
            cells = [*centred @ self.array("reduction/axes"), *totals]
            too_empty = np.isnan(v).mean() > spec["gaps"]
            too_empty |= spec["whole"] and (self.block % 1 > 0).any()
            pairs += zip(spec["components"], [None if too_empty else e for e in cells], strict=True)
        return zip(*pairs, strict=True)

    def lift(self):
        """From Gaussians over a wide y's components to Gaussians over u, for a complete row."""
        centre, noise, axes, units = (self.array(f"low_rank/{name}") for name in LOW_RANK)
        if self.spec["from_x"]:
            transforms = [column["transform"] for column in self.numbers]
            centre = centre + list(map(transformed, self.block, transforms))
        if self.spec["trend"]:
            v = self.prepared if self.spec["trend"] == "block" else self.features
            terms = np.r_[v - self.array("low_rank/origin"), 1]
            centre = centre + (1 - self.fade) * terms @ self.array("low_rank/trend")
        rest = min(self.first_scale, 5) * (np.eye(len(axes)) - axes @ axes.T)
        self.means = centre + noise * ((self.means * units) @ axes.T)
        self.roots = noise * np.array([np.r_[(e * units) @ axes.T, rest] for e in self.roots])

    def array(self, name):
        with self.file.open(f"{name}.npy") as entry:
            return np.load(entry)

    def encode(self, columns, row):
        """The row's imputations. It also sets `fade`, `variance` and `unfamiliar`."""
        numbers, indicators, marks, absurd, blank, unusual = [], [], [], False, True, False
        self.columns, angles = columns, []
        for column, cell in zip(columns, row, strict=True):
            if cell in self.manifest["missing"] + column.get("sentinels", []):
                cell = None
            if column["kind"] == "number":
                u = transformed(np.nan if cell is None else cell, column["transform"])
                ends = transformed(np.array(column["span"]), column["transform"])
                numbers.append(np.clip(u, -50, 50))
                marks += [cell is None] * column["had_empty"]
                absurd |= abs(u) > max(50, 2 * abs(ends).max())
                blank &= cell is None
                unusual |= cell is None and not column["had_empty"]
            elif column["kind"] == "category":
                seen = cell in column["categories"]
                for category, share in zip(column["categories"], column["shares"], strict=False):
                    indicators.append((cell == category) - share if seen else np.nan)
                blank &= cell is None and not seen
                unusual |= not seen
            elif column["kind"] == "time":
                angles, blank = (
                    angles + [2 * np.pi * cell / each for each in column["periods"]],
                    False,
                )
        indicators += [*np.cos(angles), *np.sin(angles)]
        features, factors = np.array(numbers + indicators + marks, float), self.array("factors")
        precision, unknown = np.eye(len(features)) - factors @ factors.T, np.isnan(features)
        pull = -precision[unknown][:, ~unknown] @ features[~unknown]
        features[unknown] = np.linalg.solve(precision[unknown][:, unknown], pull)

        spec = self.manifest["posterior"]
        variance = self.posterior.run(["variance"], {"features": np.float32([features])})[0].item()
        self.variance = min(variance, spec["fade_end"])
        fade = (self.variance - spec["fade_start"]) / (spec["fade_end"] - spec["fade_start"])
        self.fade = 1.0 if blank or absurd else max(fade, 0)
        self.unfamiliar = blank or absurd or unusual or variance > spec["limit"]
        several = unknown.any() and len(self.array("scatter")) > 1
        return self.imputations(features, unknown, precision) if several else [features]

    def imputations(self, features, unknown, precision):
        scatter, columns = self.array("scatter"), self.columns
        filled = np.tile(features, (len(scatter), 1))
        filled[:, unknown] += scatter[:, unknown] @ np.linalg.inv(
            sqrtm(precision[unknown][:, unknown])
        )
        numbers = [column for column in columns if column["kind"] == "number"]
        for at, column in enumerate(numbers):
            ends = transformed(np.array(column["span"]), column["transform"])
            if unknown[at]:
                filled[:, at] = filled[:, at].clip(*ends.clip(-50, 50))
        at = len(numbers)
        for shares in (column["shares"] for column in columns if column.get("shares")):
            block = slice(at, at + len(shares))
            if unknown[at]:
                masses = (features[block] + shares).clip(min=0)
                edges = masses.cumsum() / max(1, masses.sum())
                for rank, imputation in enumerate(scatter[:, at].argsort()):
                    chosen = edges.searchsorted((rank + 0.5) / len(scatter), "right")
                    filled[imputation, block] = (np.arange(len(shares)) == chosen) - np.array(
                        shares
                    )
            at = block.stop
        return filled

    def tilted(self, features, share):
        feeds, names = {"features": np.float32([features])}, ["gates", "slopes"]
        if self.spec["stretched"]:
            feeds["variance"] = np.float32([[self.variance]])
            names += ["offsets", "scales"]
        g, a, *stretch = (each[0].astype(float) for each in self.network.run(names, feeds))
        self.first_scale = (stretch or self.plain)[1][0]
        g, first = log_softmax(g) + np.log(share), 0
        for index, spec in enumerate(self.spec["potentials"]):
            own, folder = slice(first, first + spec["gates"]), f"potentials/{index}"
            yield from self.gaussians(folder, spec, g[own], a[own], *(stretch or self.plain))
            first = own.stop

    def gaussians(self, folder, spec, log_shares, slopes, offsets, scales):
        """Each one's log probability, its mean and root, and each label column's log probabilities.

        u = mean + noise · root.
        """
        centre, rotation, *arrays = (self.array(f"{folder}/{name}") for name in ARRAYS)
        epsilon, back = self.spec["epsilon"], np.linalg.inv(rotation)
        total = sum(spread["weight"] for spread in spec["spreads"])
        ends = np.cumsum([0, *self.sizes])
        for m, (log_share, tilts) in enumerate(zip(log_shares, slopes, strict=True)):
            a, alpha = np.split(tilts, [len(centre)])
            odds = [
                log_softmax(self.array(f"{folder}/log_odds")[:, start:end], axis=1)
                + alpha[start:end] / epsilon
                for start, end in pairwise(ends)
            ]
            log_w, b, matrices = (each[m if len(each) > 1 else 0] for each in arrays)
            if spec["covariance"] == "diagonal":
                matrices = np.array(list(map(np.diag, matrices)))
            logits = log_w + (a @ matrices @ a / 2 + b @ a) / epsilon
            logits += sum(logsumexp(each, axis=1) for each in odds)
            log_masses = log_share + log_softmax(logits)
            tables = [log_softmax(each, axis=1) for each in odds]
            means = offsets + scales * ((b + a @ matrices) @ back + centre)
            for spread in spec["spreads"]:
                roots = np.linalg.cholesky(spread["factor"] * epsilon * matrices).mT @ back * scales
                own = log_masses + np.log(spread["weight"] / total)
                yield from zip(own, means, roots, *tables, strict=True)

    def sample(self, count, rng):
        chosen = rng.choice(len(self.means), count, p=softmax(self.log_masses))
        noise = rng.normal(size=(count, 1, self.roots.shape[1]))
        u = self.means[chosen] + (noise @ self.roots[chosen])[:, 0]
        y = np.empty((count, len(self.is_label)))
        y.T[~self.is_label] = np.reshape(list(map(decoded, u.T, self.numbers)), (-1, count))
        for at, table in zip(np.flatnonzero(self.is_label), self.tables, strict=True):
            y[:, at] = (table[chosen] + rng.gumbel(size=table[chosen].shape)).argmax(axis=1)
        for each in self.manifest["relations"]:
            columns = [self.manifest["y_columns"][at] for at in each["columns"]]
            y[:, each["columns"]] = settled(y[:, each["columns"]], each, columns, rng)
        if self.manifest["unit_length"]:
            y[:, ~self.is_label] /= np.linalg.norm(y[:, ~self.is_label], axis=1, keepdims=True)
        return y

    def log_density(self, y):
        """Of the cells that are not NaN. A label is its index."""
        terms = self.log_masses.copy()
        for code, table in zip(y[self.is_label], self.tables, strict=True):
            terms += 0 if np.isnan(code) else table[:, int(code)]
        filled = np.flatnonzero(~np.isnan(y[~self.is_label]))
        values, columns = y[~self.is_label][filled], [self.numbers[at] for at in filled]
        transforms = [column["transform"] for column in columns]
        misses = np.array(list(map(transformed, values, transforms))) - self.means[:, filled]
        covariances = self.roots[..., filled].mT @ self.roots[..., filled]
        terms -= np.vecdot(misses, np.linalg.solve(covariances, misses[..., None])[..., 0]) / 2
        total = logsumexp(terms - np.linalg.slogdet(2 * np.pi * covariances)[1] / 2)
        total -= np.log(list(map(slope, values, transforms))).sum()
        missed = any(broken(y, each) for each in self.manifest["relations"])
        return total - 25 * (missed or not all(map(reachable, values, columns)))
