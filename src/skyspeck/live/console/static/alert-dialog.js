// One alert: its clip, its facts, and what a person makes of it.

import { playClip, stopClip } from "./clip-player.js";
import { act, api, closable, element, find } from "./page.js";
import { compass, moment, sensorName, span } from "./wording.js";

const dialog = closable(find("#alert-dialog"));
const part = (selector) => find(selector, dialog);
let shownId = null;

dialog.onclose = () => {
  if (!dialog.open) stopClip();
};

export function openAlert(alert) {
  shownId = alert.id;
  dialog.showModal();
  show(alert);
}

export async function refreshOpenAlert() {
  if (!dialog.open) return;
  const alert = await api(`alerts/${shownId}`);
  if (dialog.open && alert.id === shownId) show(alert);
}

function show(alert) {
  const path = `alerts/${alert.id}`;
  part("h2").textContent = alert.camera;
  part(".when").textContent = moment(alert.time, "full");
  part("dl").replaceChildren(
    ...facts(alert).flatMap(([name, value]) => [element("dt", name), element("dd", value)]),
  );
  showFiles(alert, path);
  for (const button of dialog.querySelectorAll("[data-verdict]")) {
    const isChosen = button.dataset.verdict === alert.verdict;
    const verdict = isChosen ? null : button.dataset.verdict;
    button.setAttribute("aria-pressed", isChosen);
    button.onclick = () => act(`${path}/verdict`, "PUT", { verdict });
  }
  part(".acknowledge").disabled = Boolean(alert.acknowledged);
  part(".acknowledge").textContent = alert.acknowledged ? "Acknowledged" : "Acknowledge";
  part(".acknowledge").onclick = () => act(`${path}/acknowledge`, "POST");
}

function showFiles({ id, files, recording }, path) {
  const hasClip = files.includes("clip.mp4") && files.includes("tracks.json");
  for (const selector of [".stage", ".magnified canvas", ".download"]) {
    part(selector).hidden = !hasClip;
  }
  for (const [selector, name] of [[".snapshot", "snapshot.jpg"], [".magnified img", "close-up.jpg"]]) {
    part(selector).hidden = hasClip || !files.includes(name);
    if (!part(selector).hidden) part(selector).src = `api/${path}/${name}`;
  }
  const why = recording ? "The clip is being recorded." : "No clip is kept of this alert.";
  part(".note").textContent = hasClip ? "" : why;
  Object.assign(part(".download"), { href: `api/${path}/clip.mp4`, download: `${id}.mp4` });
  if (hasClip) playClip(path);
  else stopClip();
}

function facts({ azimuth, elevation, box, score, sensor, track, end }) {
  const direction = [
    ["Azimuth", compass(azimuth)],
    ["Elevation", `${elevation?.toFixed(1)}°`],
  ];
  return [
    ...(azimuth === null ? [] : direction),
    ["In view", end ? span(end.duration) : "now"],
    ["Size", `${Math.round(box.w)}×${Math.round(box.h)} px`],
    ["Score", score.toFixed(2)],
    ["Sensor", sensorName(sensor)],
    ["Track", track],
  ];
}
