"""MNIST digits for the image benchmarks: colouring them, and judging samples of them."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv
from matplotlib.figure import Figure
from scipy.linalg import sqrtm
from torch import nn

import fewpair
from benchmarks.trials import cpu_seconds
from fewpair.model.model import Model

VALIDATION = 1000


def digits(path: Path, digit: int | None, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Images [row, 1, 28, 28] in [0, 1], and labels. Validation is cut from the training set."""
    with np.load(path) as file:
        part = "test" if split == "test" else "train"
        images, labels = file[f"{part}_images"], file[f"{part}_labels"]
    rows = np.arange(len(labels)) if digit is None else np.flatnonzero(labels == digit)
    rows = np.random.default_rng(0).permutation(rows)
    cut = min(VALIDATION, len(rows) // 5)
    rows = {"train": rows[cut:], "validation": rows[:cut], "test": rows}[split]
    return (images[rows, None] / 255).astype(np.float32), labels[rows]


def coloured(images: np.ndarray, hues: np.ndarray) -> np.ndarray:
    """Grey images in the given hues, in degrees."""
    colours = hsv_to_rgb(np.c_[hues % 360 / 360, np.ones((len(hues), 2))])
    return (images * colours[:, :, None, None]).astype(np.float32)


def hue_errors(images: np.ndarray, hues: np.ndarray) -> np.ndarray:
    """Degrees between the hue of each image's mean colour and the one wanted."""
    found = 360 * rgb_to_hsv(images.mean(axis=(2, 3)).clip(0, 1))[:, 0]
    return abs((found - hues + 180) % 360 - 180)


def shapes(images: np.ndarray) -> np.ndarray:
    """[row, 1, height, width]: brightness, whatever the hue."""
    return images.max(axis=1, keepdims=True).astype(np.float32)


def nearest_distances(images: np.ndarray, others: np.ndarray) -> np.ndarray:
    rows, columns = (torch.tensor(each).flatten(1) for each in (images, others))
    return torch.cdist(rows, columns).min(dim=1).values.numpy()


class Judge:
    """A classifier of all ten digits, which shares no weight or code with fewpair."""

    def __init__(self, path: Path) -> None:
        torch.manual_seed(0)
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 5, stride=2, padding=2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 7 * 7, 64), nn.ReLU()),
        )
        self.network = nn.Sequential(self.features, nn.Linear(64, 10))
        images, labels = map(torch.tensor, digits(path, None, "train"))
        optimiser = torch.optim.Adam(self.network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=1200)
        for rows in torch.randint(len(images), (1200, 64)):
            batch = images[rows].roll(torch.randint(-2, 3, (2,)).tolist(), (2, 3))
            optimiser.zero_grad()
            nn.functional.cross_entropy(self.network(batch), labels[rows].long()).backward()
            optimiser.step()
            schedule.step()
        self.network.requires_grad_(False)
        images, labels = digits(path, None, "test")
        self.accuracy = float((self.labels(images) == labels).mean())

    def labels(self, images: np.ndarray) -> np.ndarray:
        return self.network(torch.tensor(shapes(images))).argmax(dim=1).numpy()

    def frechet(self, images: np.ndarray, real: np.ndarray) -> float:
        """The Fréchet distance between Gaussians fitted to the classifier's last features."""
        one, two = (self.features(torch.tensor(shapes(each))).numpy() for each in (images, real))
        first, second = (np.cov(each.T) + 1e-6 * np.eye(64) for each in (one, two))
        gap = np.square(one.mean(axis=0) - two.mean(axis=0)).sum()
        return float(gap + np.trace(first + second - 2 * sqrtm(first @ second).real))


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("mnist", type=Path, help=".npz with train_images, train_labels and test_*")
    parser.add_argument("--judge", type=Path, help="such a file of all ten digits, if MNIST isn't")
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--options", type=json.loads, default={}, help="for fewpair, as JSON")
    parser.add_argument("--figures", type=Path, default=Path("docs"))
    torch.set_num_threads(1)
    return parser


def timed_fit(x: np.ndarray, y: np.ndarray, pairs: int, **options: Any) -> tuple[Model, float]:
    """The model, and its CPU seconds. The first `pairs` rows of x and y are the pairs."""
    start = cpu_seconds()
    model = fewpair.fit(
        paired_x=x[:pairs],
        paired_y=y[:pairs],
        unpaired_x=x[pairs:],
        unpaired_y=y[pairs:],
        **options,
    )
    return model, cpu_seconds() - start


def draw(model: Model, x: np.ndarray, n: int = 1) -> np.ndarray:
    """[row, draw, channel, height, width]"""
    draws = model.conditional(x.reshape(len(x), -1)).sample(n, seed=0)
    return draws.reshape(len(x), n, *model.y_shape).astype(np.float32)


def save_rows(rows: Sequence[tuple[str, np.ndarray]], path: Path) -> None:
    """A figure with one labelled strip of images a row."""
    count = len(rows[0][1])
    figure = Figure(figsize=(1.3 + 0.5 * count, 0.52 * len(rows)), dpi=100)
    figure.subplots_adjust(1.3 / (1.3 + 0.5 * count), 0, 1, 1, hspace=0)
    for axes, (label, images) in zip(figure.subplots(len(rows)), rows, strict=True):
        framed = np.pad(images.clip(0, 1), [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=1)
        strip = np.concatenate(framed, axis=2).transpose(1, 2, 0)
        axes.imshow(np.broadcast_to(strip, (*strip.shape[:2], 3)), interpolation="nearest")
        axes.set_axis_off()
        axes.text(-0.008, 0.5, label, ha="right", va="center", transform=axes.transAxes)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
