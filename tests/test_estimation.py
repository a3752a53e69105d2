"""Graph estimation: recovery, awkward tables, refusals and scikit-learn's conventions."""

import pickle
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.covariance import GraphicalLasso
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from rgdl_nb import RobustGraphDictionary
from rgdl_nb.estimation.bridge import SamplesToGraphs
from rgdl_nb.estimation.gaussian import GaussianGraph
from rgdl_nb.estimation.ising import IsingGraph
from rgdl_nb.estimation.markov import clique_factors, separates
from rgdl_nb.estimation.models import ising_distribution, sample_gaussian, sample_ising

pytestmark = pytest.mark.filterwarnings("error")

GAUSSIANS = [GaussianGraph(), GaussianGraph("nodewise"), GaussianGraph("nodewise", rule="or")]
PENALISED = [GaussianGraph(alpha=0.2), GaussianGraph("nodewise", alpha=0.2)]
CHAIN = np.diag([0.5, -0.5, 0.5], 1) + np.diag([0.5, -0.5, 0.5], -1)
MEASURED = sample_gaussian(CHAIN, 400, random_state=0)
SPINS = sample_ising(CHAIN, 400, random_state=0)


def edge_f1(truth, model):
    return f1_score(truth.ravel() != 0, model.adjacency_.ravel())


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@cache
def chain_couplings():
    return IsingGraph().fit(SPINS).couplings_


@pytest.mark.parametrize("model", GAUSSIANS, ids=repr)
@pytest.mark.parametrize("seed", [11, 12])
def test_gaussian_recovery_in_any_units(model, seed):
    truth = 0.28 * nx.to_numpy_array(nx.random_regular_graph(3, 30, seed=seed))
    samples = sample_gaussian(truth, 1500, random_state=seed)
    plain, rescaled = (clone(model).fit(table) for table in (samples, (samples + 50) * np.logspace(-200, 200, 30)))
    assert edge_f1(truth, plain) >= 0.9
    assert_allclose(plain.partial_correlation_, truth, atol=0.12)
    assert_array_equal(rescaled.adjacency_, plain.adjacency_)
    assert_allclose(rescaled.precision_, plain.precision_, atol=1e-6)


@pytest.mark.parametrize("model", GAUSSIANS, ids=repr)
def test_strong_weak_and_absent_links_side_by_side(model):
    walk = noise(1000, 8).cumsum(axis=1)
    samples = np.column_stack([walk, sample_gaussian(np.pad(0.4 * CHAIN, (0, 3)), 1000, random_state=1)])
    truth = sparse.block_diag([nx.to_numpy_array(nx.path_graph(8)), np.pad(CHAIN, (0, 3))]).toarray()
    assert edge_f1(truth, clone(model).fit(samples)) >= 0.95


def test_precision_in_the_tables_units():
    units = np.array([1, 10, 0.1, 3])
    model = GaussianGraph().fit(sample_gaussian(CHAIN, 50_000, random_state=0) / units)
    expected = (np.eye(4) - CHAIN) * np.outer(units, units)
    assert_allclose(model.precision_ / np.outer(model.scale_, model.scale_), expected, rtol=0.05)


@pytest.mark.parametrize(("shape", "alpha"), [((300, 8), 0.0), ((300, 8), 0.05), ((5, 12), 0.01), ((10, 30), 0.01)])
def test_a_given_penalty_meets_the_graphical_lassos_optimality_conditions(shape, alpha):
    samples = noise(*shape)
    precision = GaussianGraph(alpha=alpha).fit(samples).precision_
    pairs = ~np.eye(shape[1], dtype=bool)
    gap = (np.linalg.inv(precision) - (1 - shape[0] ** -2.0) * np.corrcoef(samples.T))[pairs]
    signs = np.sign(precision[pairs])
    assert abs(gap).max() <= alpha + 1e-3
    assert_allclose(gap[signs != 0], alpha * signs[signs != 0], atol=1e-3)


@pytest.mark.parametrize(("rule", "combine"), [("and", np.logical_and), ("or", np.logical_or)])
def test_given_penalties_and_rules_match_plain_regressions(rule, combine):
    def choices(solver, table):
        rows = [solver.fit(table * (np.arange(10) != j), table[:, j]).coef_.ravel() != 0 for j in range(10)]
        assert not np.array_equal(rows, np.transpose(rows))
        return combine(rows, np.transpose(rows))

    graph = 0.3 * nx.to_numpy_array(nx.random_regular_graph(3, 10, seed=0))
    measured, spins = scale(sample_gaussian(graph, 200, random_state=0)), sample_ising(graph, 200, random_state=0)
    lasso = GaussianGraph("nodewise", rule=rule, alpha=0.08).fit(measured)
    assert_array_equal(lasso.adjacency_, choices(Lasso(0.08, tol=1e-10), measured))
    solver = LogisticRegression(C=1 / (0.04 * 200), l1_ratio=1, solver="liblinear", intercept_scaling=1e3, tol=1e-8)
    assert_array_equal(IsingGraph(rule, alpha=0.04).fit(spins).adjacency_, choices(solver, spins))


AWKWARD = {
    "10 samples of 30": noise(10, 30),
    "two samples": noise(2, 5),
    "one column": noise(20, 1),
    "copies and sums": np.column_stack([MEASURED, -MEASURED[:, 0], MEASURED.sum(axis=1)]),
    "nearly one factor": noise(200, 7)[:, :1] + 0.01 * noise(200, 7)[:, 1:],
}


@pytest.mark.parametrize("model", GAUSSIANS + PENALISED, ids=repr)
@pytest.mark.parametrize("name", AWKWARD)
def test_singular_tables_give_a_valid_model(model, name):
    fitted = clone(model).fit(AWKWARD[name])
    assert np.linalg.eigvalsh(fitted.precision_).min() > 0
    assert_array_equal(fitted.precision_, fitted.precision_.T)
    assert_array_equal(fitted.adjacency_ + np.eye(fitted.n_features_in_), fitted.precision_ != 0)
    assert abs(fitted.partial_correlation_).max() < 1


def test_more_variables_than_samples_still_finds_edges():
    truth = 0.45 * nx.to_numpy_array(nx.path_graph(80))
    assert edge_f1(truth, GaussianGraph().fit(sample_gaussian(truth, 70, random_state=0))) >= 0.8


def test_ising_recovery_on_the_models_scale():
    signs = np.triu(np.sign(noise(16, 16)))
    truth = 0.4 * nx.to_numpy_array(nx.grid_2d_graph(4, 4)) * (signs + signs.T)
    model = IsingGraph(verbose=False).fit(sample_ising(truth, 3000, fields=0.2, random_state=11))
    assert edge_f1(truth, model) >= 0.9
    assert_allclose(model.couplings_, truth, atol=0.12)


@pytest.mark.parametrize(
    "coded",
    [
        (SPINS + 1) // 2,
        SPINS > 0,
        np.where(SPINS > 0, "yes", "no"),
        np.where(SPINS > 0, "aye", "nay").tolist(),
        pd.DataFrame(np.where(SPINS > 0, "y", "n")).astype("category"),
        pd.DataFrame({"a": SPINS[:, 0], "b": SPINS[:, 1] > 0, "c": SPINS[:, 2].clip(0), "d": SPINS[:, 3] + 2.5}),
        sparse.csr_array(SPINS > 0),
    ],
    ids=["0/1", "booleans", "strings", "strings that sort backwards", "categories", "mixed", "sparse"],
)
def test_every_coding_gives_the_same_couplings(coded):
    assert_array_equal(chain_couplings() != 0, CHAIN != 0)
    assert_allclose(IsingGraph().fit(coded).couplings_, chain_couplings(), atol=1e-9)


def test_every_way_to_mark_a_gap_gives_the_same_couplings():
    gaps = noise(*SPINS.shape) > 1.3
    gaps[SPINS[:, 0] < 0, 3] = True
    expected = IsingGraph().fit(np.where(gaps, np.nan, SPINS))
    assert expected.states_.tolist() == [[-1, 1]] * 4
    for coded in (
        np.where(gaps, 0, SPINS),
        np.where(gaps, None, np.where(SPINS > 0, "y", "n")).tolist(),
        np.ma.masked_array(SPINS, gaps),
        pd.DataFrame(SPINS > 0).astype("boolean").mask(gaps),
    ):
        assert_allclose(IsingGraph().fit(coded).couplings_, expected.couplings_)


@pytest.mark.parametrize("alpha", ["auto", 0, 0.1])
@pytest.mark.parametrize("shape", [(10, 30), (2, 3), (20, 1)])
def test_tiny_binary_tables_give_finite_couplings(shape, alpha):
    samples = noise(*shape)
    model = IsingGraph(alpha=alpha, verbose=False).fit(samples > np.median(samples, axis=0))
    assert model.couplings_.shape == (shape[1], shape[1])
    assert abs(model.couplings_).max() < 5


def test_threads_do_not_change_the_graph():
    samples = np.column_stack([SPINS, SPINS[:, :2]])
    assert_array_equal(IsingGraph(n_jobs=1).fit(samples).couplings_, IsingGraph(n_jobs=3).fit(samples).couplings_)


@pytest.mark.parametrize("model", [*GAUSSIANS, IsingGraph()], ids=repr)
def test_scikit_learn_conventions(model):
    frame = pd.DataFrame(SPINS, columns=["é", "b", "=1+1", "d"])
    fitted = pickle.loads(pickle.dumps(clone(model).fit(frame)))
    assert list(fitted.graph_.edges) == [("é", "b"), ("b", "=1+1"), ("=1+1", "d")]
    assert fitted.graph_.edges["b", "=1+1"]["weight"] < 0
    assert list(fitted.feature_names_in_) == list(frame)
    assert_array_equal(frame, SPINS)

    frozen = SPINS.astype(np.float32)
    frozen.flags.writeable = False
    for table in SPINS.tolist(), frozen, frame.astype("Int64").set_axis(range(4), axis=1):
        assert_array_equal(fitted.fit(table).adjacency_, CHAIN != 0)
    assert not hasattr(fitted, "feature_names_in_")
    assert_array_equal(make_pipeline(StandardScaler(), clone(model)).fit(SPINS)[-1].adjacency_, CHAIN != 0)
    assert not clone(model).set_params(gamma=100).fit(SPINS).adjacency_.any()


@pytest.mark.parametrize("estimator", [GaussianGraph, IsingGraph])
@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({}, pd.DataFrame(SPINS).assign(dose=0.1), "column 'dose' is constant"),
        ({}, SPINS * [1, 1, 0, 1], "column 2 is constant"),
        ({}, [[1, 0], [0, 1], [1, np.inf]], "column 1, row 2: .*finite"),
        ({}, pd.DataFrame({"x": [0, 1, 0], "id": ["a", "b", "c"]}), "column 'id'"),
        ({}, SPINS[:, 0], r"\(400,\)"),
        ({}, SPINS[:1], r"\(1, 4\)"),
        ({}, [], r"\(0,\)"),
        ({}, [[0, 1], [1]], "equal length"),
        ({}, "votes.csv", "read_csv"),
        ({}, np.zeros((2, 5001)), "limit"),
        ({"rule": "xor"}, SPINS, "'and', 'or'"),
        ({"alpha": "cv"}, SPINS, "'auto' or a number"),
        ({"alpha": -1}, SPINS, "alpha"),
        ({"gamma": -1}, SPINS, "gamma"),
    ],
)
def test_refused_tables_and_options(estimator, options, table, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator(**options).fit(table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianGraph("lasso").fit(MEASURED), "'glasso', 'nodewise'"),
        (lambda: GaussianGraph().fit([[1, 2], [3, None], [0, 1]]), "column 1, row 1: the value is NaN"),
        (lambda: IsingGraph().fit(MEASURED), "column 0 must be binary"),
        (lambda: sample_gaussian(np.eye(2), 5), "diagonal"),
        (lambda: sample_gaussian(CHAIN, 0), "n_samples"),
        (lambda: sample_ising(CHAIN, 5, fields=[1, 2]), "each of 4 nodes"),
        (lambda: ising_distribution(nx.path_graph(21)), "limit of 20"),
        (lambda: separates(CHAIN, 0, 9), "9 is not a node"),
        (lambda: separates(CHAIN, 0, 3, given=[0, 1]), "disjoint"),
        (lambda: clique_factors(CHAIN, np.ones((2, 2))), "each of 4 nodes"),
        (lambda: clique_factors(nx.path_graph(2), np.eye(2)), "positive"),
        (lambda: SamplesToGraphs().transform(MEASURED), r"one table of shape \(400, 4\)"),
        (lambda: SamplesToGraphs().transform({"a": MEASURED}), "list of tables"),
        (lambda: SamplesToGraphs().transform([]), "no tables"),
        (lambda: SamplesToGraphs(weights="abs").transform([MEASURED]), "'absolute'"),
        (lambda: SamplesToGraphs(GraphicalLasso()).transform([MEASURED]), "no graph_"),
    ],
)
def test_other_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_separation_takes_names_tuples_and_sets():
    grid = nx.grid_2d_graph(3, 3)
    assert separates(grid, (0, 0), (2, 2), given={(0, 1), (1, 0)})
    assert not separates(grid, [(0, 0)], (2, 2), given=(1, 1))
    assert separates(nx.Graph([("sun", "burn"), ("ice", "cream")]), "sun", "ice")


def test_factors_follow_node_names_and_unequal_numbers_of_states():
    graph = nx.Graph([("z", "y"), ("y", "x")])
    graph.add_node("alone")
    table = np.einsum("ab,bc,d->abcd", *(np.exp(noise(*shape)) for shape in [(2, 3), (3, 4), (5,)]))
    factors = clique_factors(graph, table)
    assert list(factors) == [("z", "y"), ("y", "x"), ("alone",)]
    assert_allclose(np.einsum("ab,bc,d->abcd", *factors.values()), table)


def test_transformer_takes_generators_of_mixed_tables():
    tables = [pd.DataFrame(MEASURED, columns=list("abcd")), MEASURED[:300, :3].tolist()]
    named, plain = make_pipeline(SamplesToGraphs(label_nodes=True)).fit_transform(iter(tables))
    assert named.nodes == named.features[:, 0].tolist() == list("abcd")
    assert plain.features[:, 0].tolist() == ["0", "1", "2"]
    assert_array_equal(named.toarray(), GaussianGraph().fit(MEASURED).partial_correlation_)


@pytest.mark.parametrize(("weights", "expected"), [("signed", np.positive), ("absolute", abs), ("binary", np.bool_)])
def test_transformer_weights(weights, expected):
    estimator = IsingGraph()
    (graph,) = make_pipeline(SamplesToGraphs(estimator, weights=weights)).transform(SPINS[None])
    assert_array_equal(graph.toarray(), expected(chain_couplings()))
    assert not hasattr(estimator, "graph_")


def test_senators_are_joined_within_their_party(data_dir):
    votes = pd.read_csv(data_dir / "senate109/votes.csv", index_col="rollcall").iloc[:, :24]
    party = pd.read_csv(data_dir / "senate109/senators.csv", index_col="name").party
    graph = IsingGraph(verbose=False).fit(votes).graph_
    assert graph.number_of_edges() >= 12
    assert np.mean([party[u] == party[v] for u, v in graph.edges]) > 0.8


def test_columns_that_are_never_present_together_keep_their_edges():
    samples = sample_ising(CHAIN[:2, :2], 1000, random_state=0)[:, [0, 1, 1]].astype(float)
    samples[:500, 1] = samples[500:, 2] = np.nan
    assert list(IsingGraph().fit(samples).graph_.edges) == [(0, 1), (0, 2)]


def test_the_pipeline_survives_clone_and_pickle_and_ignores_column_order_and_units():
    tables = [sample_gaussian(sign * abs(CHAIN), 200, random_state=seed) for seed in range(4) for sign in (1, -1)]
    dictionary = RobustGraphDictionary(n_atoms=2, relation="precomputed", random_state=0, verbose=False)
    fitted = clone(make_pipeline(SamplesToGraphs(verbose=False), dictionary)).fit(tables)
    coordinates = fitted.transform(tables)
    assert pdist(coordinates[::2]).max() < cdist(coordinates[::2], coordinates[1::2]).min()
    changed = [table[:, [2, 0, 3, 1]] * [1, 1e3, 1e-3, 7] for table in tables]
    assert_allclose(pickle.loads(pickle.dumps(fitted)).transform(changed), coordinates, atol=1e-4)
