"""Every still picture that leaves a worker."""

from skyspeck.core.detections import Result
from skyspeck.core.frames import Frame
from skyspeck.live.cameras.messages import Pictures, Show, Shown, TakePictures
from skyspeck.outputs.files.annotation import Annotator
from skyspeck.outputs.files.views import Exposure, close_up, jpeg, resized, scaled_size
from skyspeck.pipeline.camera import FrameResult

KEPT_QUALITY, SHOWN_QUALITY = 88, 85
CLOSE_UP_PX, INSET_PX = 192, 144
LARGEST_SHOWN_PX = 1280


class Photographer:
    """Of one camera. Close-ups are cut from the frame at its full size."""

    def __init__(self) -> None:
        self._exposure = Exposure()

    def of_alert(self, frame: Frame, order: TakePictures) -> Pictures:
        track, found = order
        snapshot = Annotator(shows_time=False, subject=track).draw(Result(frame, found))
        magnified = close_up(frame.pixels, found.xyxy[found.track == track][0], CLOSE_UP_PX)
        return Pictures(jpeg(snapshot, KEPT_QUALITY), jpeg(magnified, KEPT_QUALITY))

    def shown(self, result: FrameResult, order: Show) -> Shown:
        frame = result.frame
        scale = min(LARGEST_SHOWN_PX / max(frame.size_wh), 1)
        picture = self._exposure.show(resized(frame.pixels, scaled_size(frame.pixels, scale)))
        xyxy = {int(track.id): track.xyxy for track in result.tracks}
        close_ups = {
            track: jpeg(close_up(frame.pixels, xyxy[track], INSET_PX), SHOWN_QUALITY)
            for track in xyxy.keys() & order.close_ups
        }
        boxes = {track: corners.tolist() for track, corners in xyxy.items()}
        return Shown(frame.time, jpeg(picture, SHOWN_QUALITY), boxes, close_ups)
