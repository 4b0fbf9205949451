// One alert's footage. A clip is the camera's own picture, and its tracks are drawn over it here.
// The controls are our own, since the browser's would show the video full screen without them.

import { TRAIL_S, drawMarks } from "./marks.js";
import { api, find } from "./page.js";

const HOLD_S = 0.5;
const LATE_S = 0.15;
const LEAD_IN_S = 2;
const SMALLEST_CLOSE_UP_PX = 32;
const part = (selector) => find(`#incident-dialog ${selector}`);
const [video, slider] = [part("video"), part(".transport input")];
let shown = null;
let tracks = null;
let verdicts = [];
let frameRequest;

video.onloadedmetadata = () => {
  video.parentElement.style.setProperty("--aspect", video.videoWidth / video.videoHeight);
  video.currentTime = Math.max(tracks.alert_time - LEAD_IN_S, 0);
  slider.max = video.duration;
  showPlaying(true);
  frameRequest = video.requestVideoFrameCallback(onFrame);
};
video.onerror = () => tracks && showFailure();
video.onplay = video.onpause = () => (part(".play").textContent = video.paused ? "Play" : "Pause");
part(".picture").onclick = part(".play").onclick = () => (video.paused ? video.play().catch(() => {}) : video.pause());
slider.oninput = () => (video.currentTime = slider.value);
part(".full").hidden = !document.fullscreenEnabled;
part(".full").onclick = () => (document.fullscreenElement ? document.exitFullscreen() : part(".player").requestFullscreen());
new ResizeObserver(() => tracks && video.readyState > 1 && draw(video.currentTime)).observe(video);

/** The stills stand in until the clip plays, so nothing of another alert is ever left showing. */
export async function showFootage(alert) {
  const { id, files = [], recording } = alert ?? {};
  const [path, key] = [`alerts/${id}`, JSON.stringify([id, files, recording])];
  verdicts = alert ? [alert, ...alert.updates] : [];
  if (shown === key) return;
  stopClip();
  shown = key;
  for (const [selector, name] of [[".still", "snapshot.jpg"], [".snapshot img", "snapshot.jpg"], [".magnified img", "close-up.jpg"]]) {
    part(selector).removeAttribute("src");
    if (files.includes(name)) part(selector).src = `api/${path}/${name}`;
  }
  showPlaying(false);
  Object.assign(part(".snapshot"), { href: `api/${path}/snapshot.jpg`, hidden: !files.includes("snapshot.jpg") });
  Object.assign(part(".download"), { href: `api/${path}/clip.mp4`, hidden: !files.includes("clip.mp4") });
  const hasClip = files.includes("clip.mp4") && files.includes("tracks.json");
  const why = recording ? "The clip is being recorded, and plays when its track has ended." : "No clip is kept of this alert.";
  part(".note").textContent = hasClip ? "" : why;
  if (!hasClip) return;
  const loaded = await api(`${path}/tracks.json`).catch(() => null);
  if (shown !== key) return;
  tracks = loaded;
  if (loaded) Object.assign(video, { src: `api/${path}/clip.mp4`, autoplay: true });
  else showFailure();
}

export function stopClip() {
  shown = tracks = null;
  video.cancelVideoFrameCallback(frameRequest ?? 0);
  video.removeAttribute("src");
  video.load();
  for (const canvas of document.querySelectorAll("#incident-dialog canvas")) canvas.getContext("2d").reset();
}

function showPlaying(isPlaying) {
  for (const selector of [".stage", ".transport", ".magnified canvas"]) part(selector).hidden = !isPlaying;
  for (const selector of [".still", ".magnified img"]) part(selector).hidden = isPlaying || !part(selector).src;
}

function showFailure() {
  showPlaying(false);
  part(".note").textContent = "The clip could not be loaded.";
}

function onFrame(_, { mediaTime }) {
  frameRequest = video.requestVideoFrameCallback(onFrame);
  slider.value = mediaTime;
  draw(Math.abs(video.currentTime - mediaTime) > LATE_S ? video.currentTime : mediaTime);
}

/** The picture is copied along with its rings, or on a busy machine the video would run ahead. */
function draw(mediaTime) {
  const picture = Object.assign(part(".picture"), { width: video.videoWidth, height: video.videoHeight });
  picture.getContext("2d").drawImage(video, 0, 0);
  const recent = tracks.rows.filter(([time]) => time > mediaTime - TRAIL_S && time < mediaTime + 0.005);
  const trails = Map.groupBy(recent.map(markOf), (mark) => mark.track);
  const marks = [...trails.values()]
    .map((trail) => ({ ...trail.at(-1), trail }))
    .filter((mark) => mediaTime - mark.time < HOLD_S);
  drawMarks(part(".marks"), marks);
  // Before and after its track, the view rests where the target first or last was.
  const own = tracks.rows.filter((row) => row[1] === tracks.track);
  if (own.length) magnify(markOf(own.findLast(([time]) => time < mediaTime + 0.005) ?? own[0]));
}

function markOf([time, track, label, x, y, w, h]) {
  const isOther = track !== tracks.track;
  const certainty = label === "drone" && !isOther ? certaintyAt(time) : null;
  return { time, track, label, certainty, isOther, x: x + w / 2, y: y + h / 2, size: w };
}

function certaintyAt(seconds) {
  const when = Date.parse(verdicts[0].time) + 1000 * (seconds - tracks.alert_time + 0.005);
  return (verdicts.findLast(({ time }) => Date.parse(time) <= when) ?? verdicts[0]).certainty ?? "possible";
}

function magnify({ x, y, size }) {
  const canvas = part(".magnified canvas");
  const { videoWidth: width, videoHeight: height } = video;
  const side = Math.min(Math.max(2 * size * width, SMALLEST_CLOSE_UP_PX), width, height);
  const start = (centre, whole) => Math.round(Math.min(Math.max(centre * whole - side / 2, 0), whole - side));
  const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingEnabled: false });
  pen.drawImage(video, start(x, width), start(y, height), side, side, 0, 0, canvas.width, canvas.height);
}
