"""Judges any detector against labelled footage."""

from skyspeck.evaluation.boxes import Clip
from skyspeck.evaluation.comparing import compare
from skyspeck.evaluation.evaluating import evaluate
from skyspeck.evaluation.record import Comparison, Evaluation
from skyspeck.evaluation.scoring import Scores, score

__all__ = ["Clip", "Comparison", "Evaluation", "Scores", "compare", "evaluate", "score"]
