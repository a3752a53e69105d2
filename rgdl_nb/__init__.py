"""Robust graph dictionary learning. The names listed here are the public interface."""

__version__ = "0.1.0"

from rgdl_nb.graphs.graph import Graph
from rgdl_nb.graphs.relations import relation

__all__ = [
    "Graph",
    "relation",
]
