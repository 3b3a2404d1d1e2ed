"""A reader of model files that follows docs/model-file.md, and imports nothing from fewpair."""

import json
import os
import zipfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from scipy.linalg import sqrtm
from scipy.special import softmax
from scipy.stats import norm

ARRAYS = ("centres", "rotations", "log_weights", "means", "variances")


def transformed(value, transform):
    scaled = (value - transform["centre"]) / transform["scale"]
    bent = np.arcsinh(scaled) if transform["bent"] else scaled
    return (bent - transform["shift"]) / transform["unit"]


def decoded(u, column):
    transform = column["transform"]
    bent = u * transform["unit"] + transform["shift"]
    scaled = np.sinh(bent.clip(-230, 230)) if transform["bent"] else bent
    values = scaled * transform["scale"] + transform["centre"]
    if levels := column["levels"]:
        values = np.take(levels, abs(values[:, None] - levels).argmin(axis=1))
    if column["whole"]:
        values = values.round()
    low, high = column["low"], column["high"]
    return values.clip(-np.inf if low is None else low, np.inf if high is None else high)


class Reader:
    """The distribution of y for one row of x, whose categories are given as text."""

    def __init__(self, path, row):
        with zipfile.ZipFile(path) as self.file:
            self.manifest = json.loads(self.file.read("manifest.json"))
            fillings, fade = self.encode(row)
            distribution = self.manifest["distribution"]
            total = sum(sum(family["weights"]) for family in distribution["families"])
            self.gaussians = [*self.member("marginal", distribution["marginal"], 0, None, fade)]
            for index, family in enumerate(distribution["families"]):
                for member, weight in enumerate(family["weights"]):
                    share = (1 - fade) * weight / total / len(fillings)
                    folder = f"families/{index}"
                    for features in fillings:
                        self.gaussians += self.member(folder, family, member, features, share)

    def array(self, name):
        with self.file.open(f"{name}.npy") as entry:
            return np.load(entry)

    def encode(self, row):
        numbers, indicators, marks, outside, blank = [], [], [], 0.0, True
        for column, cell in zip(self.manifest["x_columns"], row, strict=True):
            if column["kind"] == "number":
                value = np.nan if cell is None else cell
                numbers.append(np.clip(transformed(value, column["transform"]), -50, 50))
                marks += [cell is None] * column["had_empty"]
                low, high = column["low"], column["high"]
                outside = np.fmax(outside, abs(value - (low + high) / 2) / (high - low or 1))
                blank &= cell is None
            elif column["kind"] == "category":
                seen = cell in column["categories"]
                for category, share in zip(column["categories"], column["shares"], strict=False):
                    indicators.append((cell == category) - share if seen else np.nan)
                blank &= not seen
        features, factors = np.array(numbers + indicators + marks, float), self.array("factors")
        precision, gaps = np.eye(len(features)) - factors @ factors.T, np.isnan(features)
        pull = -precision[gaps][:, ~gaps] @ features[~gaps]
        features[gaps] = np.linalg.solve(precision[gaps][:, gaps], pull)
        distance = np.sqrt(features @ precision @ features) / self.manifest["radius"]
        novelty = max(outside - 0.5, (distance - 1) / 2)
        fade = 1.0 if blank else np.clip((novelty - 0.5) / 2, 0, 1)
        return self.fillings(features, gaps, precision) if gaps.any() else [features], fade

    def fillings(self, features, gaps, precision):
        scatter, columns = self.array("scatter"), self.manifest["x_columns"]
        filled = np.tile(features, (len(scatter), 1))
        filled[:, gaps] += scatter[:, gaps] @ np.linalg.inv(sqrtm(precision[gaps][:, gaps]))
        numbers = [column for column in columns if column["kind"] == "number"]
        for at, column in enumerate(numbers):
            ends = transformed(np.array([column["low"], column["high"]]), column["transform"])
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

    def member(self, folder, family, member, features, share):
        """Its Gaussians: probability, mean and deviation of z, centre and rotation."""
        centre, rotation, log_w, b, variances = (
            self.array(f"{folder}/{n}")[member] for n in ARRAYS
        )
        epsilon = self.manifest["distribution"]["epsilon"]
        g, a = np.zeros(1), np.zeros((1, len(centre)))
        if features is not None:
            network = onnxruntime.InferenceSession(self.file.read(f"{folder}/network.onnx"))
            feeds = {"features": np.float32([features]), "members": np.int64([member])}
            g, a = (each[0, 0].astype(float) for each in network.run(["gates", "slopes"], feeds))
            a = a.reshape(family["gates"], -1)
        t = log_w + (a**2 @ variances.T / 2 + a @ b.T) / epsilon
        if family["gate_output"] == "shares":
            chances = softmax(g)[:, None] * softmax(t, axis=1)
        else:
            chances = softmax(g[:, None] + t)
        total = sum(spread["weight"] for spread in family["spreads"])
        for (m, n), chance in np.ndenumerate(chances):
            for spread in family["spreads"]:
                probability = share * chance * spread["weight"] / total
                deviation = np.sqrt(spread["factor"] * epsilon * variances[n])
                yield probability, b[n] + variances[n] * a[m], deviation, centre, rotation

    def sample(self, count, rng):
        chances, *parts = map(np.array, zip(*self.gaussians, strict=True))
        chosen = rng.choice(len(chances), count, p=chances)
        mean, deviation, centre, rotation = (part[chosen] for part in parts)
        u = (rng.normal(mean, deviation)[:, None] @ np.linalg.inv(rotation))[:, 0] + centre
        return np.column_stack(list(map(decoded, u.T, self.manifest["y_columns"])))

    def density(self, y):
        chances, mean, deviation, centre, rotation = map(
            np.array, zip(*self.gaussians, strict=True)
        )
        transforms = [column["transform"] for column in self.manifest["y_columns"]]
        u = np.array(list(map(transformed, y, transforms)))
        normals = norm.pdf(((u - centre)[:, None] @ rotation)[:, 0], mean, deviation).prod(axis=1)
        density = chances @ (normals * abs(np.linalg.det(rotation)))
        for value, each in zip(y, transforms, strict=True):
            bend = np.hypot(1, (value - each["centre"]) / each["scale"]) if each["bent"] else 1
            density /= each["scale"] * each["unit"] * bend
        return density
