"""What a track is, from its past and its surroundings, and whether that raises an alert."""

from skyspeck.classification.alert_rule import AlertRule
from skyspeck.classification.classifier import Classifier

__all__ = ["AlertRule", "Classifier"]
