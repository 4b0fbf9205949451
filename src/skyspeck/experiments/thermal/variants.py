"""The thermal paper's ablations and costs, with what it reports of each."""

from typing import NamedTuple

from skyspeck.experiments.results import ResultColumn, ResultTable, Row
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH
from skyspeck.thermal.paper.network import REACH
from skyspeck.thermal.paper.variant import Variant
from skyspeck.thermal.trx import global_trx_flops
from skyspeck.training.sizes import tcrnet_size

SIDE_PX = 256
COST_COLUMNS = {
    "parameters": ResultColumn("parameters, M", ".3f"),
    "gflops": ResultColumn("GFLOPs", ".4g"),
}


class Ablation(NamedTuple):
    title: str
    rows: dict[str, Variant]
    claim: str
    """What the paper says of it.

    It draws curves, and prints figures only for the whole pipeline.
    """


WHOLE = Variant()
CANDIDATES = 25
PUBLISHED = {"ap_centre": "97.40", "best_f1": "92.50", "pr_auc": "98.8"}
"""The paper's table 2. It calls the first figure mAP50, but counts hits by centre distance."""
PUBLISHED_PARAMETERS, PUBLISHED_GFLOPS, PUBLISHED_TRX_GFLOPS = "0.83", "0.17", "0.001"

PARTS = {"TRX": Variant(tcrnet=False), "TCRNet": Variant(trx=False), "TRX and TCRNet": WHOLE}
ABLATIONS = {
    "parts": Ablation(
        "TRX, TCRNet and both",
        PARTS | {f"both, at {CANDIDATES} candidates": Variant(candidates=CANDIDATES)},
        "the curves of both together envelop those of each alone (figure 6)",
    ),
    "gumbel": Ablation(
        "The Gumbel fit",
        {"with": WHOLE, "without": Variant(gumbel=False)},
        "the fit improves AP and the area under ROC by 3–5% (figure 8)",
    ),
    "windows": Ablation(
        "Global and local TRX",
        {"global": WHOLE} | {f"window {side}": Variant(window=side) for side in (11, 21, 35)},
        "global TRX has a 4–6% higher AP than a window of 35, which has a 7–10% higher area under "
        "PR and a 5–8% higher area under ROC than one of 11 (figures 9 and 10)",
    ),
    "peaks": Ablation(
        "Peaks a frame",
        {f"{count} peaks": Variant(peaks=count) for count in (10, 20, 40)},
        "10, 20 and 40 peaks give curves of nearly identical shapes (section 4)",
    ),
}
TRANSFER_CLAIM = (
    "on Anti-UAV410's targets of 1–10 px the curves are comparable to DAUB's (figure 12)"
)


def cost_table() -> ResultTable:
    padded, unpadded, point = map(tcrnet_size, (SIDE_PX, SIDE_PX - 2 * REACH, 1))

    def row(name: str, parameters: int, flops: int, /, **published: str) -> Row:
        return Row(name, {"parameters": parameters / 1e6, "gflops": flops / 1e9}, published)

    rows = [
        row(
            "TCRNet, padded as published",
            *padded,
            parameters=PUBLISHED_PARAMETERS,
            gflops=PUBLISHED_GFLOPS,
        ),
        row("TCRNet, unpadded as run here", *unpadded),
        row(
            f"TCRNet at {CANDIDATES} candidates",
            point.parameters,
            CANDIDATES * point.flops,
        ),
        row(
            "global TRX",
            0,
            global_trx_flops(BLOCK_LENGTH, SIDE_PX**2),
            gflops=PUBLISHED_TRX_GFLOPS,
        ),
    ]
    note = (
        "TCRNet's are counted on its convolutions, a multiply-add as two. TRX's are those "
        "of its two passes over the pixels. Registration is left out."
    )
    return ResultTable(
        f"The cost of a {SIDE_PX}×{SIDE_PX}×{BLOCK_LENGTH} block", COST_COLUMNS, rows, [note]
    )
