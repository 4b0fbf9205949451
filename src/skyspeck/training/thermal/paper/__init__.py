"""Trains TCRNet as published. Each module marks its departures from the paper."""

from skyspeck.training.thermal.paper.recipe import train_paper

__all__ = ["train_paper"]
