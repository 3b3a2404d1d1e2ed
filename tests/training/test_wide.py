"""Wide blocks of columns on either side, and the files that hold them."""

import io
import tracemalloc
from functools import cache

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import multivariate_normal

import fewpair
from fewpair.app.tabular.answers import Run
from fewpair.app.tabular.filling import imputed, imputing
from fewpair.app.tabular.reading import open_for
from fewpair.app.tabular.scoring import pairs_in
from fewpair.model.errors import InputError, TooLargeError, UnsupportedError
from fewpair.model.mixture.low_rank import LowRank
from fewpair.model.model import read
from fewpair.training.stats.pca import leading_axes
from fewpair.training.tables import open_table, table_from
from tests.guides.files import counted

QUICK = {"preset": "quick", "steps": 10}


def test_axes_of_sparse_rows_are_those_of_the_centred_dense_ones():
    rng = np.random.default_rng(0)
    rows = rng.poisson(np.exp(rng.standard_normal((200, 2)) @ rng.normal(0, 0.5, (2, 90))))
    rows, centre = rows.astype(float), rows.mean(axis=0)
    found = leading_axes(sparse.csr_array(rows), 2, rng, centre)
    exact = np.linalg.svd(rows - centre).Vh[:2]
    np.testing.assert_allclose(abs(found @ exact.T), np.eye(2), atol=1e-4)


def test_low_rank_plus_noise_is_the_gaussian_that_it_stands_for():
    rng = np.random.default_rng(0)
    axes, noise = np.linalg.qr(rng.standard_normal((6, 2))).Q, rng.uniform(0.5, 2, 6)
    low_rank = LowRank(rng.standard_normal(6), noise, axes, np.array([3.0, 2.0]))
    rest = noise[:, None] * (np.eye(6) - axes @ axes.T) * noise
    covariance = low_rank.loadings @ low_rank.loadings.T + rest
    draws = low_rank.lifted(rng.standard_normal((100_000, 2)), 1.0, rng)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.02 * covariance.max())
    t, squares = low_rank.split(draws[:9])
    found = multivariate_normal(cov=np.eye(2)).logpdf(t) + low_rank.log_rest(squares)
    exact = multivariate_normal(low_rank.centre, covariance).logpdf(draws[:9])
    np.testing.assert_allclose(found, exact, rtol=1e-5)


@cache
def wide_y():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 2))
    mean = x @ rng.standard_normal((2, 300))
    y = mean + rng.standard_normal((400, 1)) * 0.5 + 0.3 * rng.standard_normal(mean.shape)
    model = fewpair.fit(paired_x=x[:100], paired_y=y[:100], unpaired_y=y[100:300], **QUICK)
    return read(model.archive.pack()), x[300:], y[300:], mean[300:]


def test_a_wide_y_has_the_right_mean_spread_and_correlation():
    model, x, y, mean = wide_y()
    given = model.conditional(x)
    summary = given.summary([0.05, 0.95])
    assert (summary.mean - mean).std() < 0.2
    assert 0.86 < ((summary.quantiles[:, 0] < y) & (y < summary.quantiles[:, 1])).mean() < 0.96
    draws = model.conditional(x[:1]).sample(5000, 0)[0]
    np.testing.assert_allclose(draws.std(axis=0), summary.std[0], rtol=0.08)
    assert np.corrcoef(draws.T).mean() == pytest.approx(0.25 / 0.34, abs=0.12)
    truth = multivariate_normal(cov=0.25 + 0.09 * np.eye(300)).logpdf(y - mean)
    assert 0 < (truth - given.log_prob(y)).mean() / 300 < 0.06


def test_wide_counts_are_drawn_on_the_scale_of_their_range():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((80, 2))
    y = rng.poisson(np.exp(1 + x @ rng.standard_normal((2, 140)) + rng.standard_normal((80, 140))))
    given = fewpair.fit(paired_x=x, paired_y=y, **QUICK).conditional([[0, 0], [6, -6]])
    usual, far = given.sample(300, 0) / y.max(axis=0)
    assert (usual <= 4).mean() > 0.99
    # Nothing cuts the far row's trend off, but past the knot it grows only as a line does.
    assert given.unfamiliar[1] and far.max() < 100


def test_a_wide_y_refuses_what_it_cannot_give():
    model, x, y, _ = wide_y()
    with pytest.raises(UnsupportedError, match="wide y"):
        model.conditional(x, known=y)
    with pytest.raises(UnsupportedError, match="wide y"):
        model.conditional(x).mixture()


def test_counts_give_one_answer_in_every_form(tmp_path):
    data = counted()
    counts, y = data.X, np.log1p(data.obsm["protein"].to_numpy())
    sparse.save_npz(tmp_path / "rest.npz", counts[50:300])
    sides = {"paired_x": counts[:50], "paired_y": y[:50], "unpaired_x": tmp_path / "rest.npz"}
    model = read(fewpair.fit(**sides, **QUICK).archive.pack())
    assert model.manifest.reduction.total
    new = counts[300:]
    means = model.conditional(new).mean()
    assert (means - y[300:]).std() < 0.3 * y.std()
    for form in (new.toarray(), new.toarray().tolist(), new.tocsc(), sparse.coo_array(new)):
        np.testing.assert_allclose(model.conditional(form).mean(), means, atol=1e-4)
    with pytest.raises(InputError, match="600"):
        model.conditional(new[:, :599])
    with pytest.raises(InputError, match="600"):
        model.conditional(sparse.hstack([new[:, :1], new]))


def test_one_telling_column_among_many_is_not_lost_in_the_components():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 1500))
    y = x[:, 77] + 0.1 * rng.standard_normal(500)
    model = fewpair.fit(paired_x=x[:150], paired_y=y[:150], unpaired_x=x[150:400], **QUICK)
    assert (model.conditional(x[400:]).mean()[:, 0] - y[400:]).std() < 0.2


@pytest.mark.parametrize("missing", [[], [-1]])
def test_sparse_rows_are_never_made_dense(missing):
    x = sparse.random_array((3000, 20_000), density=0.002, format="csr", rng=0)
    y = np.random.default_rng(0).standard_normal(30)
    tracemalloc.start()
    try:
        model = fewpair.fit(
            paired_x=x[:30], paired_y=y, unpaired_x=x[30:], missing=missing, **QUICK
        )
        model.conditional(x).mean()
        assert tracemalloc.get_traced_memory()[1] < 3000 * 20_000 * 4
    finally:
        tracemalloc.stop()


def test_two_assays_are_joined_by_barcode_and_genes_are_found_by_name():
    data = counted(200)
    proteins = anndata.AnnData(data.obsm["protein"].astype(float))[79::-1]
    model = fewpair.fit(paired_x=data, paired_y=proteins, on="obs_names", **QUICK)
    assert model.y_columns == ["X/CD19", "X/CD3"] and model.report["rows"]["unpaired_x"] == 120
    means = model.conditional(data).mean()
    assert np.corrcoef(means[:, 1], data.obsm["protein"]["CD3"])[0, 1] > 0.8
    np.testing.assert_allclose(model.conditional(data[:, ::-1]).mean(), means, rtol=1e-4)


def test_files_of_matrices_are_named_by_their_parts_or_refused(tmp_path):
    np.savez(path := tmp_path / "a.npz", rna=np.ones((4, 2)), kind=list("abab"), genes=["g", "h"])
    assert open_table(path).names == ["rna/0", "rna/1", "kind"]
    np.savez(path, rna=np.array([[{}]]))
    with pytest.raises(InputError, match="holds Python objects"):
        open_table(path)
    counted(5, 3).write_h5ad(path := tmp_path / "a.h5ad")
    assert open_table(path).names[2:] == [
        "X/G2",
        "protein/CD19",
        "protein/CD3",
        "obs_names",
        "cell_type",
    ]
    (tmp_path / "cut.h5ad").write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        open_table(tmp_path / "cut.h5ad")
    with h5py.File(path, "a") as file:
        file["layers/other"] = h5py.ExternalLink("cut.h5ad", "X")
    with pytest.raises(InputError, match="links to other data"):
        open_table(path)


def test_too_many_columns_are_refused():
    with pytest.raises(TooLargeError, match="limit is 100,000"):
        fewpair.fit(paired_x=sparse.csr_array((5, 100_001)), paired_y=np.arange(5))


@cache
def half_paired():
    data = counted(80)
    data.obsm["protein"] = data.obsm["protein"].astype(float)
    data.obsm["protein"].iloc[:70:2] = np.nan
    return data, fewpair.fit(data, x="X/*", y="protein/*", missing=-1, **QUICK)


def test_cells_that_are_pairs_are_not_suggested():
    data, model = half_paired()
    assert sorted(model.suggest(data, 35)) == list(range(0, 70, 2))


def test_markers_empty_the_cells_of_a_sparse_matrix(tmp_path):
    data, model = half_paired()
    data = data[70:].copy()
    cells = data.X.toarray().astype(float)
    cells[0, :5], cells[1] = np.nan, np.nan
    means = model.conditional(cells).mean()
    for marker, given in ((-1, []), (-9, ["-9"])):
        data.X = sparse.csr_array(np.nan_to_num(cells, nan=marker))
        data.write_h5ad(path := tmp_path / f"{marker}.h5ad")
        table = open_for(model, path, given, None)
        [(_, found, _)] = Run(model, table).chunks()
        np.testing.assert_allclose(found.mean(), means, rtol=1e-4)
        assert pairs_in(model, table, table)[1].tolist() == [True, False] + [True] * 8


def test_a_repeated_gene_takes_no_other_genes_name():
    data = counted(5, 4)
    data.var_names = ["A", "A", "A-1", "A"]
    assert table_from(data, name="cells").names[:4] == ["X/A", "X/A-2", "X/A-1", "X/A-3"]


def test_two_assays_in_different_orders_are_not_paired_by_position():
    data = counted(20)
    with pytest.raises(InputError, match="'obs_names' in different orders"):
        fewpair.fit(paired_x=data, paired_y=data[::-1, :9])


def test_a_wide_y_is_imputed_in_the_rows_that_have_none_of_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((30, 140))).add_prefix("y").assign(x=range(30))
    table.iloc[25:, :140] = np.nan
    model = fewpair.fit(table, x="x", y="y*", **QUICK)
    filled = model.impute(table, seed=0)
    assert filled.notna().all(axis=None) and filled[table.columns][:25].equals(table[:25])
    written = b"".join(imputed(imputing(model, table_from(table, name="table"), 1, 0)))
    np.testing.assert_allclose(pd.read_csv(io.BytesIO(written))["y7"], filled["y7"])


def test_impute_does_not_write_y_over_an_x_of_the_same_name():
    model, x, _, _ = wide_y()
    with pytest.raises(InputError, match=r"both have a column '0'.*use predict"):
        model.impute(pd.DataFrame(x))


def test_a_block_that_y_follows_is_not_ranked_by_its_correction():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30, 200))
    model = fewpair.fit(paired_x=x, paired_y=x + rng.normal(1, 0.01, x.shape), **QUICK)
    assert model.manifest.distribution.from_x and not model.report["importance"]
