"""Robust graph dictionary learning. The names listed here and those of `rgdl_nb.plot` are the public interface."""

__version__ = "0.1.0"

from rgdl_nb.datasets.collection import GraphCollection
from rgdl_nb.datasets.noise import add_gaussian_noise, add_spurious_edges, rewire
from rgdl_nb.datasets.read import read_graphs
from rgdl_nb.datasets.sbm import make_sbm
from rgdl_nb.datasets.tu import load_tu
from rgdl_nb.dictionary.coder import Unmixing
from rgdl_nb.dictionary.diagnostics import outlier_scores, suspect_pairs
from rgdl_nb.dictionary.estimator import RobustGraphDictionary
from rgdl_nb.dictionary.tuning import choose_epsilon
from rgdl_nb.discrepancy.objective import robust_objective, worst_perturbation
from rgdl_nb.estimation.bridge import SamplesToGraphs
from rgdl_nb.estimation.gaussian import GaussianGraph
from rgdl_nb.estimation.ising import IsingGraph
from rgdl_nb.estimation.markov import clique_factors, separates
from rgdl_nb.estimation.models import ising_distribution, sample_gaussian, sample_ising
from rgdl_nb.graphs.filters import filter_stack, fit_filter, laplacian_filter
from rgdl_nb.graphs.graph import Graph
from rgdl_nb.graphs.relations import relation
from rgdl_nb.solver.pairwise import pairwise_rgwd
from rgdl_nb.solver.rgwd import Matching, rgwd

__all__ = [
    "GaussianGraph",
    "Graph",
    "GraphCollection",
    "IsingGraph",
    "Matching",
    "RobustGraphDictionary",
    "SamplesToGraphs",
    "Unmixing",
    "add_gaussian_noise",
    "add_spurious_edges",
    "choose_epsilon",
    "clique_factors",
    "filter_stack",
    "fit_filter",
    "ising_distribution",
    "laplacian_filter",
    "load_tu",
    "make_sbm",
    "outlier_scores",
    "pairwise_rgwd",
    "read_graphs",
    "relation",
    "rewire",
    "rgwd",
    "robust_objective",
    "sample_gaussian",
    "sample_ising",
    "separates",
    "suspect_pairs",
    "worst_perturbation",
]
