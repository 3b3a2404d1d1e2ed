"""Generated files of the kinds that the guides describe."""

from pathlib import Path
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from tests.training.planted import rotations

NOISE = 1.0
VECTORS = rotations(1400, (140, 140))


def logs(days=40, paired=14):
    """The sensor's log, the reference's, and the truth. NO2 has a daily cycle that `raw` lacks."""
    rng, times = np.random.default_rng(0), pd.date_range("2024-03-01", periods=24 * days, freq="h")
    raw, temperature, noise = rng.normal([[400], [12], [0]], [[50], [4], [NOISE]], (3, len(times)))
    cycle = 6 * np.sin(2 * np.pi * times.hour.to_numpy() / 24)
    whole = pd.DataFrame({"time": times.strftime("%Y-%m-%dT%H:%M:%SZ"), "raw": raw.round(2)})
    whole["temperature"] = temperature.round(2)
    whole["NO2"] = (raw / 10 - 0.5 * temperature + cycle + noise).round(3)
    reference = pd.DataFrame({"Date": times.strftime("%d/%m/%Y %H:%M"), "NO2": whole["NO2"]})
    return whole.drop(columns="NO2"), reference[: 24 * paired], whole


def ozone(days=24):
    """By the minute, on the sensor's clock. It has a daily cycle that the sensor doesn't see."""
    rng, times = (
        np.random.default_rng(0),
        pd.date_range("2019-08-01", periods=1440 * days, freq="min"),
    )
    level, heat, noise = rng.normal([[35], [24], [0]], [[8], [4], [NOISE]], (3, 24 * days)).repeat(
        60, 1
    )
    table = pd.DataFrame(
        {"O3 (ppb)": level + rng.normal(0, 3, len(times)), "TEMP (°C)": heat}, times
    )
    table["Value"] = level - 0.3 * heat + 6 * np.sin(2 * np.pi * times.hour / 24) + noise
    return table.round(2).rename_axis("Time")


def sensors():
    minutes = ozone()
    text = minutes.drop(columns="Value").to_csv(date_format="%m/%d/%Y %H:%M")
    Path("sensor.csv").write_text(
        "Serial ID: 01\nAveraging period: 1 minute\n\n" + text, "utf-8-sig"
    )
    hours = minutes.resample("h").mean().round(2)
    utc = hours.index + pd.Timedelta(hours=5)
    stamps = pd.DataFrame({"Date": utc.strftime("%m/%d/%Y"), "Hour": utc.strftime("%H:%M")})
    kinds = {"O3": hours["Value"], "TEMP": hours["TEMP (°C)"]}
    long = pd.concat(stamps.assign(Param=name, Value=own.to_numpy()) for name, own in kinds.items())
    long[long.index < 336].to_csv("reference.csv", index=False)
    long[long.index >= 376].to_csv("later.csv", index=False)


def instruments(rows=60, channels=200):
    """Forty peaks, more than the components can hold. The field one adds a baseline and a gain."""
    rng, place = np.random.default_rng(0), np.linspace(0, 1, channels)
    peaks = np.exp(-(((place - np.linspace(0, 1, 40)[:, None]) / 0.02) ** 2))
    master = rng.uniform(0.5, 1.5, (rows, 40)) @ peaks
    return 1.01 * master + 0.3 * place + 0.002 * rng.standard_normal(master.shape), master


def spectra():
    for name, values, rows in zip(("field", "master"), instruments(), (60, 20), strict=True):
        table = pd.DataFrame(values[:rows], columns=range(1100, 1500, 2))
        table.insert(0, "sample", [f"s{at}" for at in range(rows)])
        table[:: 1 if name == "field" else -1].to_csv(f"{name}.csv", index=False)
    np.save("coefficients.npy", np.full(200, 0.01))


def counted(rows=400, genes=600):
    """Cells of three types, whose depths differ far more than their types do."""
    rng = np.random.default_rng(0)
    kinds, depths = rng.integers(3, size=rows), rng.lognormal(0, 0.6, (rows, 1))
    rates = np.exp(rng.normal(-1.5, 1, genes) + 0.6 * rng.standard_normal((3, genes)))
    data = anndata.AnnData(sparse.csr_matrix(rng.poisson(rates[kinds] * depths).astype("f4")))
    data.var_names, data.obs_names = [f"G{n}" for n in range(genes)], [f"c{n}" for n in range(rows)]
    data.obs["cell_type"] = pd.Categorical(np.array(["B", "T", "NK"])[kinds])
    proteins = rng.poisson(np.array([[200, 10], [10, 200], [10, 10]])[kinds])
    data.obsm["protein"] = pd.DataFrame(proteins, data.obs_names, ["CD19", "CD3"])
    return data


def cells():
    data = counted()
    data[:60].copy().write_h5ad("cite.h5ad")
    anndata.AnnData(data.X[60:], data.obs[60:][[]], data.var).write_h5ad("rna.h5ad")


def embeddings():
    """Each text, and each image's name, is its row's number, for the encoders below."""
    Path("texts.txt").write_text("\n".join(map(str, range(1400))))
    Path("photos").mkdir()
    for at in range(200):
        Path(f"photos/{at:03}.png").touch()
    labels = np.where(VECTORS[0][:40, 0] > 0, "cat", "dog")
    names = [f"{at:03}.png" for at in range(40)]
    pd.DataFrame({"file": names, "label": labels}).to_csv("labels.csv", index=False)


def text_encoder(name, **options):
    return SimpleNamespace(encode=lambda texts: VECTORS["e5" in name][list(map(int, texts))])


def image_encoder(task, name, pool):
    return lambda paths: [[VECTORS[0][int(Path(each).stem)].tolist()] for each in paths]


def labels():
    """30% are complaints, and the classifier says 40%."""
    rng = np.random.default_rng(0)
    is_complaint = rng.random(3000) < 0.3
    score = 1 / (1 + np.exp(1.2 - 3 * is_complaint - 1.2 * rng.standard_normal(3000)))
    table = pd.DataFrame({"product": rng.choice(["lamp", "desk"], 3000), "score": score.round(3)})
    table["cheap"] = np.where(score > 0.5, "complaint", "other")
    table["gold"] = pd.Series(np.where(is_complaint, "complaint", "other")[:150])
    table.to_csv("reviews.csv", index=False)


def surveys():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(240), "age": rng.integers(20, 70, 240)})
    table["region"] = rng.choice(["north", "south"], 240)
    table["income"] = (rng.lognormal(0, 0.3, 240) * 800 * table["age"]).round()
    table["spending"] = (table["income"] * rng.uniform(0.5, 0.9, 240)).round()
    table["tenure"] = np.where(table["age"] + rng.normal(0, 8, 240) > 40, "owner", "tenant")
    table.loc[(table.index >= 160) | (table.index % 10 == 0), "income"] = np.nan
    table["weight"] = rng.uniform(50, 150, 240).round()
    table[:120].drop(columns=["spending", "tenure"]).to_csv("labour.csv", index=False)
    table[120:].to_csv("budget.csv", index=False)
