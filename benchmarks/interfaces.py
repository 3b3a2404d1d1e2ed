"""Every answer through every interface, at three sizes, in wall-clock time. Prints Markdown."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
import numpy as np
import orjson
import pandas as pd

import fewpair
from benchmarks.models import model_file, pairs_of, seconds
from benchmarks.serving.load import JSON, fewpair_serving
from benchmarks.trials import print_table

TABLES = {
    "narrow": "power_plant",
    "wide": "sarcos",
    "categorical": "more/epa_air",
    "labels in y": "mixed/households",
}
SIZES = (1, 1000, 20_000)
ANSWERS = (
    "draw",
    "log-prob",
    "mean",
    "quantiles",
    "quantiles, with a gap",
    "draw, some y known",
    "cdf",
)
COLUMNS = (*ANSWERS, "suggest")
LEVELS = [0.05, 0.5, 0.95]
Cases = Iterator[tuple[str, str, Callable[[], object]]]  # an interface, an answer, and the work


def _some(y: pd.DataFrame) -> pd.DataFrame:
    """Every other column."""
    return y.assign(**dict.fromkeys(y.columns[1::2], np.nan))


def in_python(
    model: fewpair.Model, x: pd.DataFrame, gapped: pd.DataFrame, y: pd.DataFrame
) -> Cases:
    for interface, form in (("array", pd.DataFrame.to_numpy), ("frame", pd.DataFrame.copy)):
        rows, holed, truth, some = map(form, (x, gapped, y, _some(y)))
        works = [
            lambda rows=rows: model.conditional(rows).sample(),
            lambda rows=rows, truth=truth: model.conditional(rows).log_prob(truth),
            lambda rows=rows: model.conditional(rows).mean(),
            lambda rows=rows: model.conditional(rows).summary(LEVELS),
            lambda rows=holed: model.conditional(rows).summary(LEVELS),
            lambda rows=rows, some=some: model.conditional(rows, known=some).sample(),
            lambda rows=rows, truth=truth: model.conditional(rows).cdf(truth),
        ]
        yield from ((interface, *each) for each in zip(ANSWERS, works, strict=True))


def as_frames(model: fewpair.Model, x: pd.DataFrame, y: pd.DataFrame) -> Cases:
    """`predict`, `impute` and `suggest`."""
    some = x.join(_some(y))
    yield "frame to frame", "quantiles", lambda: model.predict(x)
    yield "frame to frame", "draw, some y known", lambda: model.impute(some)
    yield "frame to frame", "suggest", lambda: model.suggest(x, min(len(x), 25))


def by_command(
    path: Path, x: pd.DataFrame, gapped: pd.DataFrame, y: pd.DataFrame, folder: Path
) -> Cases:
    x.join(_some(y)).to_csv(folder / "some.csv", index=False)
    x.to_csv(folder / "x.csv", index=False)
    gapped.to_csv(folder / "gapped.csv", index=False)
    for answer, table, *flags in (
        ("draw", "x.csv", "--samples", "1"),
        ("mean", "x.csv", "--quantiles", "none"),
        ("quantiles", "x.csv"),
        ("quantiles, with a gap", "gapped.csv"),
        ("draw, some y known", "some.csv"),
    ):
        action = "impute" if table == "some.csv" else "predict"
        command = [Path(sys.executable).with_name("fewpair"), action, path, folder / table]
        command += ["--out", folder / "out.csv", *flags]
        yield "command", answer, lambda command=command: subprocess.check_output(command)


def over_http(http: httpx.Client, x: pd.DataFrame, gapped: pd.DataFrame, y: pd.DataFrame) -> Cases:
    def post(path: str, body: bytes, headers: dict[str, str]) -> Callable[[], object]:
        return lambda: http.post(path, content=body, headers=headers).raise_for_status()

    rows, holed, truth, some = (e.to_numpy(object).tolist() for e in (x, gapped, y, _some(y)))
    requests = [
        ("sample", {"x": rows}),
        ("log-prob", {"x": rows, "y": truth}),
        ("predict", {"x": rows, "quantiles": []}),
        ("predict", {"x": rows}),
        ("predict", {"x": holed}),
        ("sample", {"x": rows, "known": some}),
        ("cdf", {"x": rows, "y": truth}),
    ]
    for answer, (route, body) in zip(ANSWERS, requests, strict=True):
        yield "JSON", answer, post(f"/v1/models/m/{route}", orjson.dumps(body), JSON)
    if x.to_numpy().dtype == object:
        cells = [str(cell).encode() for row in rows for cell in row]
        kind, raw = "BYTES", b"".join(len(cell).to_bytes(4, "little") + cell for cell in cells)
    else:
        kind, raw = "FP64", x.to_numpy(float).tobytes()
    tensor = {"name": "x", "shape": x.shape, "datatype": kind}
    tensor["parameters"] = {"binary_data_size": len(raw)}
    head = orjson.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    length = {"Inference-Header-Content-Length": str(len(head))}
    yield "binary", "draw", post("/v2/models/m/infer", head + raw, length)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path, help="where the models are kept and reused")
    arguments, lines = parser.parse_args(), {}
    for kind, table in TABLES.items():
        path = model_file(arguments.data, arguments.results, table)
        model = fewpair.load(path)
        with (
            fewpair_serving(path) as (url, _),
            httpx.Client(base_url=url, timeout=120) as http,
            tempfile.TemporaryDirectory() as folder,
        ):
            for size in SIZES:
                frame = pairs_of(arguments.data, table, size)
                x, y = frame[model.x_columns], frame[model.y_columns]
                gapped = x.assign(**{x.select_dtypes("number").columns[0]: np.nan})
                for interface, answer, work in (
                    *in_python(model, x, gapped, y),
                    *as_frames(model, x, y),
                    *by_command(path, x, gapped, y, Path(folder)),
                    *over_http(http, x, gapped, y),
                ):
                    cells = lines.setdefault((kind, interface), {name: [] for name in COLUMNS})
                    cells[answer].append(
                        f"{float(f'{1000 * seconds(work, time.perf_counter):.2g}'):,g}"
                    )
    print(f"Milliseconds for {' / '.join(f'{size:,}' for size in SIZES)} rows\n")
    print_table(
        ["Table", "Interface", *COLUMNS],
        [
            [*key, *(" / ".join(each) or "–" for each in cells.values())]
            for key, cells in lines.items()
        ],
    )


if __name__ == "__main__":
    main()
