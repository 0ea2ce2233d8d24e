import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from scipy.spatial.distance import cdist

from fewlabel.methods import LabelPropagation, LabelSpreading, Poisson
from fewlabel.methods.features.poisson import sources_of
from fewlabel.methods.geometry.graph import Graph
from fewlabel.model.feature_cache import FeatureCache
from fewlabel.model.scorers.neighbors import NeighborVote, nearest

LABELED, TARGETS = np.arange(6), np.eye(3)[[0, 1, 2, 0, 1, 2]]


@pytest.fixture(scope="module")
def points():
    return blobs(80, spread=6.0)[0]


@pytest.fixture(scope="module")
def graph(points):
    return Graph.of_neighbors(*nearest(points, points, 11))


def on_all_nodes(values):
    return np.vstack([values, np.zeros((80 - len(values), values.shape[1]))])


def laplacian(graph):
    weights = graph.weights.toarray()
    return np.diag(weights.sum(axis=1)) - weights


def test_weights_follow_the_formula(points, graph):
    distances = cdist(points, points) + np.diag(np.full(80, np.inf))
    tenth = np.sort(distances, axis=1)[:, 9:10]
    directed = np.exp(-4 * distances**2 / tenth**2) * (distances <= tenth)
    assert sparse.issparse(graph.weights)
    np.testing.assert_allclose(graph.weights.toarray(), (directed + directed.T) / 2, atol=1e-9)


def test_duplicates_give_finite_weights_and_no_loops():
    points = np.repeat([[0.0], [1.0]], 20, axis=0)
    weights = Graph.of_neighbors(*nearest(points, points, 6)).weights.toarray()
    assert np.isfinite(weights).all()
    assert not weights.diagonal().any()
    assert weights.sum(axis=1).min() > 0


def test_spreading_matches_its_closed_form(graph):
    weights = graph.weights.toarray()
    scale = np.diag(weights.sum(axis=1) ** -0.5)
    system = np.eye(80) - 0.9 * scale @ weights @ scale
    expected = 0.1 * np.linalg.solve(system, on_all_nodes(TARGETS / 2))
    found = LabelSpreading(alpha=0.9, tolerance=1e-9).solve(graph, LABELED, TARGETS)
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_propagation_matches_its_closed_form(graph):
    full = laplacian(graph)
    expected = np.linalg.solve(full[6:, 6:], -full[6:, :6] @ TARGETS)
    found = LabelPropagation(tolerance=1e-9).solve(graph, LABELED, TARGETS)
    np.testing.assert_allclose(found, np.vstack([TARGETS, expected]), atol=1e-6)


def test_propagation_interpolates_along_a_path():
    path = Graph(sparse.csr_array(np.eye(9, k=1) + np.eye(9, k=-1)))
    found = LabelPropagation(tolerance=1e-9).solve(path, np.array([0, 8]), np.eye(2))
    np.testing.assert_allclose(found[:, 1], np.linspace(0, 1, 9), atol=1e-8)


def test_poisson_solves_its_equation(graph):
    found = Poisson(leak=0, tolerance=1e-9).solve(graph, LABELED, TARGETS)
    sources = on_all_nodes(TARGETS - TARGETS.mean(axis=0)) / 2
    np.testing.assert_allclose(laplacian(graph) @ found, sources, atol=1e-7)
    np.testing.assert_allclose(graph.weights.sum(axis=1) @ found, 0, atol=1e-7)


def test_poisson_sources_sum_to_zero_with_uneven_labels():
    np.testing.assert_allclose(sources_of(np.eye(3)[[0, 0, 0, 1, 2, 2]]).sum(axis=0), 0, atol=1e-12)


def test_a_tie_for_the_last_place_does_not_change_a_vote():
    points = np.array([[0.1], [0.3], [-1.0], [1.0]])
    weights = NeighborVote(None, points, 2).apply(FeatureCache(np.zeros((1, 1)))).toarray()[0]
    np.testing.assert_allclose(weights, np.array([0.9**2, 0.7**2, 0, 0]) / 1.3)
