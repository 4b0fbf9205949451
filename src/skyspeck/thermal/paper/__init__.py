"""TRX–TCRNet as published, for those who reproduce and compare.

From "Efficient Drone Detection Using Temporal Anomalies and Small Spatio-Temporal Networks".
Each module marks its departures from the paper.
"""

from skyspeck.thermal.paper.detector import PaperDetector

__all__ = ["PaperDetector"]
