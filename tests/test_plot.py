"""Plots draw what they are given, on the axes they are given."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError

from rgdl_nb import RobustGraphDictionary, plot, relation

GRAPHS = [nx.cycle_graph(6), nx.star_graph(5), nx.path_graph(7)]


@pytest.fixture(autouse=True)
def render_every_figure():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return RobustGraphDictionary(n_atoms=2, atom_size=4, relation_params={"t": 2}, random_state=0).fit(GRAPHS)


def points_in(ax):
    return np.vstack([collection.get_offsets() for collection in ax.collections])


def test_heat_maps_hold_the_atoms_on_one_scale(model):
    given = plt.subplots(1, 2)[1]
    assert list(plot.plot_atom_matrices(model, given)) == list(given)
    for ax, atom in zip(given, model.atoms_, strict=True):
        np.testing.assert_allclose(np.linalg.eigvalsh(ax.images[0].get_array()), np.linalg.eigvalsh(atom), atol=1e-12)
    assert given[0].images[0].get_clim() == given[1].images[0].get_clim()


@pytest.mark.parametrize("kind", ["adjacency", "laplacian"])
def test_atoms_as_graphs_show_their_edges(kind):
    path = nx.path_graph(5)
    atom = nx.to_numpy_array(path) if kind == "adjacency" else nx.laplacian_matrix(path).toarray()
    (ax,) = plot.plot_atoms(RobustGraphDictionary.from_atoms([atom], relation=kind))
    assert len(ax.collections[0].get_segments()) == 4


@pytest.mark.parametrize("atoms", [np.ones((1, 1, 1)), np.zeros((6, 2, 2))])
@pytest.mark.parametrize("draw", [plot.plot_atoms, plot.plot_atom_matrices])
def test_degenerate_atoms_are_drawn(atoms, draw):
    assert len(draw(RobustGraphDictionary.from_atoms(atoms))) == len(atoms)


@pytest.mark.parametrize("coordinates", [np.eye(3), np.ones((4, 3)), [[1.0, 2.0]], [[0], [1], [5]]])
def test_a_flat_embedding_keeps_its_distances(coordinates):
    np.testing.assert_allclose(pdist(points_in(plot.plot_embedding(coordinates))), pdist(coordinates), atol=1e-12)


@pytest.mark.parametrize("draw", [plot.plot_embedding, plot.plot_simplex])
def test_labels_stay_text(draw):
    labels = ["$5^$", "_hidden", r"$\nonsense$"]
    given = plt.subplots()[1]
    assert draw(np.eye(3), labels, given) is given
    assert [text.get_text() for text in given.get_legend().get_texts()] == sorted(labels)


def test_many_numeric_labels_get_a_colour_bar():
    assert plot.plot_embedding(np.eye(12), np.arange(12) / 2).collections[0].colorbar is not None


def test_pure_atoms_lie_in_the_corners():
    points = points_in(plot.plot_simplex([*np.eye(3), [1 / 3] * 3]))
    np.testing.assert_allclose(pdist(points[:3]), 1)
    np.testing.assert_allclose(points[3], points[:3].mean(axis=0))


def test_a_matching_joins_and_colours_partners():
    source = nx.Graph([("$a^$", "b"), ("b", "c")])
    ax = plot.plot_matching(source, nx.path_graph(3), np.eye(3)[[1, 2, 0]] / 3)
    lines, _, left, _, right = ax.collections
    np.testing.assert_allclose(np.array(lines.get_segments())[:, 1], right.get_offsets()[[1, 2, 0]])
    np.testing.assert_allclose(left.get_facecolors(), right.get_facecolors()[[1, 2, 0]])
    assert ax.texts[0].get_text() == "$a^$"


def test_a_matching_of_single_nodes():
    assert len(plot.plot_matching([[0]], [[0]], [[1]]).texts) == 2


def test_a_graph_that_is_an_atom_leaves_no_difference():
    matrix = nx.to_numpy_array(nx.path_graph(5))
    exact = RobustGraphDictionary.from_atoms([matrix], relation="adjacency", epsilon=0)
    observed, _, difference = (ax.images[0].get_array() for ax in plot.plot_reconstruction(exact, matrix))
    assert observed.sum() == 8 and np.abs(difference).max() < 1e-9


def test_the_observed_matrix_is_the_one_that_the_model_sees(model):
    observed = plot.plot_reconstruction(model, GRAPHS[1])[0].images[0].get_array()
    heat = relation(GRAPHS[1], "heat", t=2)
    assert observed.sum() == pytest.approx(heat.sum() - heat.trace())


def test_the_loss_curve(model):
    np.testing.assert_array_equal(plot.plot_loss(model).lines[0].get_ydata(), model.loss_curve_)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.plot_embedding(np.eye(3), ["a", "b"]), "3 graphs"),
        (lambda: plot.plot_embedding([[np.nan, 1]]), "finite"),
        (lambda: plot.plot_simplex(np.eye(4)), "plot_embedding"),
        (lambda: plot.plot_simplex(2 * np.eye(3)), "unmix"),
        (lambda: plot.plot_matching(GRAPHS[0], GRAPHS[2], np.ones((7, 6))), r"shape \(6, 7\)"),
        (lambda: plot.plot_atoms(RobustGraphDictionary.from_atoms(np.ones((2, 3, 3))), plt.gca()), "2 axes"),
    ],
)
def test_bad_input_is_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.plot_atoms(RobustGraphDictionary())
