"""What connectives and quantifiers mean, and which laws the planner may use."""

from nesy.semantics.aggregators import (
    Aggregator,
    LogMeanExp,
    Maximum,
    MeanOfLogs,
    Minimum,
    PowerMean,
    PowerMeanError,
)
from nesy.semantics.base import Semantics
from nesy.semantics.builtin import Godel, Log, Lukasiewicz, Product
from nesy.semantics.laws import T_NORM_LAWS, Law
from nesy.semantics.names import NAMED, SEMANTICS, find_semantics
from nesy.semantics.probability import Probability
from nesy.semantics.schedule import Schedule

__all__ = [
    "NAMED",
    "SEMANTICS",
    "T_NORM_LAWS",
    "Aggregator",
    "Godel",
    "Law",
    "Log",
    "LogMeanExp",
    "Lukasiewicz",
    "Maximum",
    "MeanOfLogs",
    "Minimum",
    "PowerMean",
    "PowerMeanError",
    "Probability",
    "Product",
    "Schedule",
    "Semantics",
    "find_semantics",
]
