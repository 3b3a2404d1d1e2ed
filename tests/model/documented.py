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
REACH = ("centre", "scales", "axes", "gains", "clusters")


def transformed(value, transform):
    scaled = (value - transform["centre"]) / transform["scale"]
    bent = np.arcsinh(scaled) if transform["bent"] else scaled
    return (bent - transform["shift"]) / transform["unit"]


def bounds(column):
    low, high = column["low"], column["high"]
    return -np.inf if low is None else low, np.inf if high is None else high


def decoded(u, column):
    transform = column["transform"]
    bent = u * transform["unit"] + transform["shift"]
    scaled = np.sinh(bent.clip(-230, 230)) if transform["bent"] else bent
    values = scaled * transform["scale"] + transform["centre"]
    if levels := column["levels"]:
        values = np.take(levels, abs(values[:, None] - levels).argmin(axis=1))
    return (values.round() if column["whole"] else values).clip(*bounds(column))


def reachable(value, column):
    slack, (low, high) = 1e-6 * column["transform"]["scale"], bounds(column)
    on_level = np.isclose(value, column["levels"] or value, 1e-6, slack).any()
    return on_level and low - slack <= value <= high + slack


class Reader:
    """The distribution of y for one row of x: numbers, labels as the file spells them, and None."""

    def __init__(self, path, row):
        with zipfile.ZipFile(path) as self.file:
            self.manifest = json.loads(self.file.read("manifest.json"))
            self.network = onnxruntime.InferenceSession(self.file.read("network.onnx"))
            self.spec, columns = self.manifest["distribution"], self.manifest["y_columns"]
            self.is_label = np.array([column["kind"] == "label" for column in columns])
            self.numbers = [column for column in columns if column["kind"] == "number"]
            self.sizes = [len(each["categories"]) for each in columns if each["kind"] == "label"]
            width = max(1, len(self.numbers))
            fillings, found = self.encode(row), []
            self.plain = np.zeros(width), np.ones(width)
            if self.fade > 0:
                gate = [np.log(self.fade)], np.zeros((1, width + sum(self.sizes)))
                found += self.gaussians("marginal", self.spec["marginal"], *gate, *self.plain)
            for features in fillings if self.fade < 1 else []:
                found += self.tilted(features, (1 - self.fade) / len(fillings))
        arrays = map(np.array, zip(*found, strict=True))
        self.log_chances, self.means, self.roots, *self.tables = arrays

    def array(self, name):
        with self.file.open(f"{name}.npy") as entry:
            return np.load(entry)

    def encode(self, row):
        """The row's fillings. It also sets `fade`, `remoteness` and `unfamiliar`."""
        numbers, indicators, marks, outside, blank, unusual = [], [], [], 0.0, True, False
        for column, cell in zip(self.manifest["x_columns"], row, strict=True):
            if cell in self.manifest["missing"] + column.get("sentinels", []):
                cell = None
            if column["kind"] == "number":
                value, (low, high) = np.nan if cell is None else cell, column["span"]
                numbers.append(np.clip(transformed(value, column["transform"]), -50, 50))
                marks += [cell is None] * column["had_empty"]
                outside = np.fmax(outside, abs(value - (low + high) / 2) / (high - low or 1))
                blank &= cell is None
                unusual |= cell is None and not column["had_empty"]
            elif column["kind"] == "category":
                seen = cell in column["categories"]
                for category, share in zip(column["categories"], column["shares"], strict=False):
                    indicators.append((cell == category) - share if seen else np.nan)
                blank &= cell is None and not seen
                unusual |= not seen
        features, factors = np.array(numbers + indicators + marks, float), self.array("factors")
        precision, gaps = np.eye(len(features)) - factors @ factors.T, np.isnan(features)
        pull = -precision[gaps][:, ~gaps] @ features[~gaps]
        features[gaps] = np.linalg.solve(precision[gaps][:, gaps], pull)

        familiar = self.manifest["familiar"]
        distance = self.distance(features) if familiar["limit"] else 0.0
        radii = np.sqrt(features @ precision @ features) / familiar["radius"]
        novelty = max(outside - 0.5, (radii - 1) / 2)
        fade = (novelty - familiar["fade_start"]) / familiar["fade_length"]
        self.fade = 1.0 if blank else np.clip(fade, 0, 1)
        self.remoteness = max(distance - familiar["usual"], 0)
        self.unfamiliar = blank or unusual or novelty > 0.25 or distance > familiar["limit"]
        several = gaps.any() and len(self.array("scatter")) > 1
        return self.fillings(features, gaps, precision) if several else [features]

    def distance(self, features):
        centre, scales, axes, gains, clusters = (self.array(f"reach/{name}") for name in REACH)
        p = (features - centre) * scales
        q = p @ axes
        return np.sqrt(p @ p - q @ q + ((q * gains - clusters) ** 2).sum(axis=1).min())

    def fillings(self, features, gaps, precision):
        scatter, columns = self.array("scatter"), self.manifest["x_columns"]
        filled = np.tile(features, (len(scatter), 1))
        filled[:, gaps] += scatter[:, gaps] @ np.linalg.inv(sqrtm(precision[gaps][:, gaps]))
        numbers = [column for column in columns if column["kind"] == "number"]
        for at, column in enumerate(numbers):
            ends = transformed(np.array(column["span"]), column["transform"])
            if gaps[at]:
                filled[:, at] = filled[:, at].clip(*ends.clip(-50, 50))
        at = len(numbers)
        for shares in (column["shares"] for column in columns if column.get("shares")):
            block = slice(at, at + len(shares))
            if gaps[at]:
                chances = (features[block] + shares).clip(min=0)
                edges = chances.cumsum() / max(1, chances.sum())
                for rank, filling in enumerate(scatter[:, at].argsort()):
                    chosen = edges.searchsorted((rank + 0.5) / len(scatter), "right")
                    filled[filling, block] = (np.arange(len(shares)) == chosen) - np.array(shares)
            at = block.stop
        return filled

    def tilted(self, features, share):
        feeds, names = {"features": np.float32([features])}, ["gates", "slopes"]
        if self.spec["stretched"]:
            feeds["remoteness"] = np.float32([[self.remoteness]])
            names += ["offsets", "scales"]
        g, a, *stretch = (each[0].astype(float) for each in self.network.run(names, feeds))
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
        for m, (log_share, slope) in enumerate(zip(log_shares, slopes, strict=True)):
            a, alpha = np.split(slope, [len(centre)])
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
            log_chances = log_share + log_softmax(logits)
            tables = [log_softmax(each, axis=1) for each in odds]
            means = offsets + scales * ((b + a @ matrices) @ back + centre)
            for spread in spec["spreads"]:
                roots = np.linalg.cholesky(spread["factor"] * epsilon * matrices).mT @ back * scales
                own = log_chances + np.log(spread["weight"] / total)
                yield from zip(own, means, roots, *tables, strict=True)

    def sample(self, count, rng):
        chosen = rng.choice(len(self.means), count, p=softmax(self.log_chances))
        noise = rng.normal(size=(count, 1, self.means.shape[1]))
        u = self.means[chosen] + (noise @ self.roots[chosen])[:, 0]
        y = np.empty((count, len(self.is_label)))
        y.T[~self.is_label] = np.reshape(list(map(decoded, u.T, self.numbers)), (-1, count))
        for at, table in zip(np.flatnonzero(self.is_label), self.tables, strict=True):
            y[:, at] = (table[chosen] + rng.gumbel(size=table[chosen].shape)).argmax(axis=1)
        for each in self.manifest["shares"]:
            parts = y[:, each["columns"]]
            parts += ~parts.any(axis=1, keepdims=True)
            y[:, each["columns"]] = each["total"] * parts / parts.sum(axis=1, keepdims=True)
        return y

    def log_density(self, y):
        """Of the cells that are not NaN. A label is its index."""
        terms = self.log_chances.copy()
        for code, table in zip(y[self.is_label], self.tables, strict=True):
            terms += 0 if np.isnan(code) else table[:, int(code)]
        filled = np.flatnonzero(~np.isnan(y[~self.is_label]))
        values, columns = y[~self.is_label][filled], [self.numbers[at] for at in filled]
        transforms = [column["transform"] for column in columns]
        misses = np.array(list(map(transformed, values, transforms))) - self.means[:, filled]
        covariances = self.roots[..., filled].mT @ self.roots[..., filled]
        terms -= np.vecdot(misses, np.linalg.solve(covariances, misses[..., None])[..., 0]) / 2
        total = logsumexp(terms - np.linalg.slogdet(2 * np.pi * covariances)[1] / 2)
        for value, each in zip(values, transforms, strict=True):
            bend = np.hypot(1, (value - each["centre"]) / each["scale"]) if each["bent"] else 1
            total -= np.log(each["scale"] * each["unit"] * bend)
        sums = [y[each["columns"]].sum() / each["total"] for each in self.manifest["shares"]]
        missed = any(abs(each - 1) > 0.025 for each in sums)
        return total - 25 * (missed or not all(map(reachable, values, columns)))
