"""Orders tests so that they cover the most, soonest: the annealing-genetic paper."""

from .algorithms import ALGORITHMS, Found, search
from .bound import upper_bound
from .problem import Problem

__all__ = ["ALGORITHMS", "Found", "Problem", "search", "upper_bound"]
