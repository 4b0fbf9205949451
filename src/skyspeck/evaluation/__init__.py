"""Judges any detector against labelled footage."""

from skyspeck.evaluation.boxes import Clip
from skyspeck.evaluation.comparing import Comparison, compare
from skyspeck.evaluation.evaluating import evaluate
from skyspeck.evaluation.record import Evaluation
from skyspeck.evaluation.scoring import Scores, score

__all__ = ["Clip", "Comparison", "Evaluation", "Scores", "compare", "evaluate", "score"]
