// A clip is the camera's own picture. Its tracks and the magnified view are drawn over it here.

import { TRAIL_S, drawMarks } from "./marks.js";
import { api, find } from "./page.js";

const HOLD_S = 0.5;
const LEAD_IN_S = 2;
const SMALLEST_CLOSE_UP_PX = 32;
const video = find("#alert-dialog video");
let playing = null;
let tracks = null;

video.onloadedmetadata = () => {
  video.parentElement.style.setProperty("--aspect", video.videoWidth / video.videoHeight);
  video.currentTime = Math.max(tracks.alert_time - LEAD_IN_S, 0);
};
video.requestVideoFrameCallback(onFrame);

export async function playClip(path) {
  if (playing === path) return;
  playing = path;
  const loaded = await api(`${path}/tracks.json`);
  if (playing !== path) return;
  tracks = loaded;
  Object.assign(video, { src: `api/${path}/clip.mp4`, autoplay: true });
}

export function stopClip() {
  playing = null;
  video.removeAttribute("src");
  video.load();
}

function onFrame(_, { mediaTime }) {
  video.requestVideoFrameCallback(onFrame);
  const recent = tracks.rows.filter(([time]) => time > mediaTime - TRAIL_S && time < mediaTime + 0.005);
  const trails = Map.groupBy(recent.map(markOf), (mark) => mark.track);
  const marks = [...trails.values()]
    .map((trail) => ({ ...trail.at(-1), trail }))
    .filter((mark) => mediaTime - mark.time < HOLD_S);
  drawMarks(find("#alert-dialog .marks"), marks);
  // Before and after its track, the view rests where the target first or last was.
  const own = tracks.rows.filter((row) => row[1] === tracks.track);
  magnify(markOf(own.findLast(([time]) => time < mediaTime + 0.005) ?? own[0]));
}

function markOf([time, track, label, x, y, w, h]) {
  return { time, track, label, x: x + w / 2, y: y + h / 2, size: w };
}

function magnify({ x, y, size }) {
  const canvas = find("#alert-dialog .magnified canvas");
  const { videoWidth: width, videoHeight: height } = video;
  const side = Math.min(Math.max(2 * size * width, SMALLEST_CLOSE_UP_PX), width, height);
  const start = (centre, whole) => Math.round(Math.min(Math.max(centre * whole - side / 2, 0), whole - side));
  const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingEnabled: false });
  pen.drawImage(video, start(x, width), start(y, height), side, side, 0, 0, canvas.width, canvas.height);
}
