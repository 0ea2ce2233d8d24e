"""The facts of a fit, and their forms: a terminal summary, JSON and one HTML page."""

from fewlabel.report.build import build_report
from fewlabel.report.report import Report

__all__ = ["Report", "build_report"]
