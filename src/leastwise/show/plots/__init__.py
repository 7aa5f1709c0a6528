"""Matplotlib figures, made without pyplot's global state."""

from leastwise.show.plots.fits import fit_figure
from leastwise.show.plots.searches import selection_figure
from leastwise.show.plots.studies import survey_figure, validation_figure

__all__ = ["fit_figure", "selection_figure", "survey_figure", "validation_figure"]
