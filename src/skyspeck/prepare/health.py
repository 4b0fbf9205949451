"""Whether a camera's picture can show a drone at all."""

from skyspeck.core.frames import CameraMotion, Frame

FROZEN_SECONDS = 15.0


class PictureMonitor:
    """For one camera."""

    def __init__(self) -> None:
        self._changed_at = 0.0

    def update(self, frame: Frame, motion: CameraMotion | None) -> str:
        """Why the camera cannot see, or nothing if it can."""
        if not (motion and motion.repeated):
            self._changed_at = frame.time
        return "frozen" if frame.time - self._changed_at > FROZEN_SECONDS else ""
