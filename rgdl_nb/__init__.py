"""Robust graph dictionary learning. The names listed here are the public interface."""

__version__ = "0.1.0"

from rgdl_nb.datasets.sbm import make_sbm
from rgdl_nb.datasets.tu import load_tu
from rgdl_nb.dictionary.estimator import RobustGraphDictionary
from rgdl_nb.discrepancy.objective import robust_objective, worst_perturbation
from rgdl_nb.graphs.graph import Graph
from rgdl_nb.graphs.relations import relation
from rgdl_nb.solver.pairwise import pairwise_rgwd
from rgdl_nb.solver.rgwd import rgwd

__all__ = [
    "Graph",
    "RobustGraphDictionary",
    "load_tu",
    "make_sbm",
    "pairwise_rgwd",
    "relation",
    "rgwd",
    "robust_objective",
    "worst_perturbation",
]
