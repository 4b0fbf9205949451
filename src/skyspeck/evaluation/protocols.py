"""The four ways of scoring, and what each figure is called."""

from typing import NamedTuple


class Protocol(NamedTuple):
    title: str
    rule: str
    figures: dict[str, str]
    """The name of each figure, by its key. A name that ends in `%` is a share."""


PROTOCOLS = {
    "centre": Protocol(
        "Centre distance",
        "a row hits within 5 px of a label's centre, or half the label's longer side if more",
        {
            "ap_centre": "AP %",
            "best_f1": "best F1 %",
            "best_f1_from_score": "score for the best F1",
            "pr_auc": "area under PR %",
            "roc_auc": "area under ROC, to 1 false alarm a frame %",
            "pd_at_0.01": "detected at 0.01 false alarms a frame %",
            "pd_at_0.1": "detected at 0.1 false alarms a frame %",
            "precision": "precision %",
            "recall": "recall %",
            "f1": "F1 %",
            "hits": "hits",
            "false_alarms": "false alarms",
            "false_alarms_per_frame": "false alarms a frame",
            "false_alarms_per_square_degree": "false alarms a frame and square degree",
        },
    ),
    "overlap": Protocol(
        "Overlap",
        "a row hits from an IoU of 0.5, or the one named, by COCO's rules with 100 rows a frame",
        {
            "ap50": "mAP50 %",
            "ap75": "mAP75 %",
            "ap50_95": "mAP50-95 %",
            "ap_small": "mAP50-95, small %",
            "ap_medium": "mAP50-95, medium %",
            "ap_large": "mAP50-95, large %",
            "ar50_95": "mAR50-95 %",
            "best_f1_50": "best F1 %",
            "precision50": "precision %",
            "recall50": "recall %",
            "f1_50": "F1 %",
        },
    ),
    "tracks": Protocol(
        "Tracks",
        "an alert is a track with a row labelled drone, and is on what most of its rows hit by "
        "centre distance",
        {
            "drone_clips": "clips with a drone",
            "drone_clips_alerted": "clips with a drone, alerted",
            "other_clips": "clips without a drone",
            "other_clips_alerted": "clips without a drone, alerted",
            "alerts_on_drones": "alerts on drones",
            "alerts_on_others": "alerts on birds and aircraft",
            "alerts_on_nothing": "alerts on nothing labelled",
            "false_alerts_per_hour": "false alerts an hour",
            "median_frames_to_alert": "median frames to alert",
            "median_seconds_to_alert": "median seconds to alert",
            "idf1": "IDF1 %",
        },
    ),
    "verdicts": Protocol(
        "Verdicts",
        "only tracked rows labelled drone count; an alert is true if most of them hit a drone, and "
        "identified unless all are merely possible",
        {
            "drone_clips_truly_alerted": "clips with a true alert",
            "drone_clips_identified": "clips with a true alert, identified",
            "drone_time_alerted": "drone labels under an alert %",
            "true_alerts": "true alerts",
            "false_alerts": "false alerts",
            "false_identified": "false alerts, identified",
        },
    ),
}
HEADLINES = {
    "ap_centre": "AP (centre)",
    "f1": "F1 (centre)",
    "recall": "recall (centre)",
    "ap50": "mAP50 (overlap)",
    "ap50_95": "mAP50-95 (overlap)",
    "idf1": "IDF1 (tracks)",
}
"""The figures whose change between two runs gets an interval."""
