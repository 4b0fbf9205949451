"""`skyspeck learn`."""

from skyspeck.cli.messages import say, stage_bar
from skyspeck.cli.options import StateArgument


def learn(state: StateArgument) -> None:
    """Learn from the alerts that were marked in the console, unless that would do harm."""
    from skyspeck.live.cameras.camera import learnt_classifier
    from skyspeck.live.storage.examples import examples_in
    from skyspeck.training.appearance import learning

    clips = [learning.MarkedClip(one.mark, one.sensor, one.frames) for one in examples_in(state)]
    path = learnt_classifier(state)
    with stage_bar() as show:
        before, after, layer, specks = learning.learn(clips, path if path.exists() else None, show)
    if specks:
        say(f"{specks} marks were left out, since their targets are too small to have a shape.")
    print("On clips that were held back       before     after")
    for title, errors, total in (
        ("False alerts", "false_alerts", after.others),
        ("Marked drones missed", "missed", after.drones),
        ("Simulated drones missed", "synthetic_missed", after.synthetic),
    ):
        cells = (f"{getattr(score, errors)} of {total}" for score in (before, after))
        print("{:<31}{:>10}{:>10}".format(title, *cells))
    if not after.improves(before):
        why = "is worse" if after.harms(before) else "is no better"
        say(f"Nothing was installed, since the adapted model {why}. More marks may help.", "yellow")
        return
    learning.install(layer, path)
    say(f"Installed {path}. Restart `skyspeck watch` to use it, or delete it to go back.")
