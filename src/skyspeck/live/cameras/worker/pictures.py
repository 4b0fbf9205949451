"""Every picture that a worker makes for people."""

from skyspeck.core.detections import Detections, Result
from skyspeck.core.frames import Frame
from skyspeck.live.cameras.messages import AlertPictures, Show, Shown, TakePictures
from skyspeck.live.cameras.worker.privacy import PrivacyMask
from skyspeck.outputs.files.annotation import Annotator
from skyspeck.outputs.files.views import Exposure, close_up, jpeg, resized, scaled_size
from skyspeck.pipeline.camera import FrameResult

KEPT_QUALITY, SHOWN_QUALITY = 88, 85
CLOSE_UP_PX, INSET_PX, INSETS = 192, 144, 2
LARGEST_SHOWN_PX = 1280


class PictureMaker:
    """It serves one connection. Close-ups are cut from the frame at its full size."""

    def __init__(self, mask: PrivacyMask) -> None:
        self._mask, self._exposure, self._annotator = mask, Exposure(), Annotator(shows_time=False)

    def of_alert(self, frame: Frame, order: TakePictures) -> AlertPictures:
        frame, (track, found) = self._mask.cover(frame), order
        snapshot = Annotator(shows_time=False, subject=track).draw(Result(frame, found))
        magnified = close_up(frame.pixels, found.xyxy[found.track == track][0], CLOSE_UP_PX)
        return AlertPictures(jpeg(snapshot, KEPT_QUALITY), jpeg(magnified, KEPT_QUALITY))

    def shown(self, result: FrameResult, order: Show) -> Shown:
        frame, xyxy = self._mask.cover(result.frame), {x.id: x.xyxy for x in result.tracks}
        found = Detections.of()
        for track, label, certainty, reason in order.verdicts:
            if track in xyxy:
                found += Detections.of(xyxy[track], [1], label, track, certainty, reason)
        if order.is_drawn:
            picture = self._annotator.draw(Result(frame, found))
            return Shown(frame.time, jpeg(picture, SHOWN_QUALITY), {}, {})
        scale = min(LARGEST_SHOWN_PX / max(frame.size_wh), 1)
        picture = self._exposure.show(resized(frame.pixels, scaled_size(frame.pixels, scale)))
        boxes = {box.track: box.xyxy.tolist() for box in found}
        close_ups = {
            box.track: jpeg(close_up(frame.pixels, box.xyxy, INSET_PX), SHOWN_QUALITY)
            for box in found[:INSETS]
        }
        return Shown(frame.time, jpeg(picture, SHOWN_QUALITY), boxes, close_ups)
