// The wall of cameras.

import { LiveView } from "./live-view.js";
import { act, element, fill, find, fromTemplate, setTone } from "./page.js";
import { capitalised, isReduced, minute, sensorName, size, span, toneOf } from "./wording.js";
import { editZones } from "./zone-editor.js";

const CARD_TRIM_PX = 88;
const USUAL_ASPECT = 1.4;
const wall = find("#cameras");
let cards = new Map();

new ResizeObserver(chooseColumns).observe(wall);

export function showCameras(status) {
  const { cameras, incidents } = status;
  const before = cards;
  cards = new Map(cameras.map((camera) => [camera.id, before.get(camera.id) ?? newCard(camera)]));
  for (const [id, { view }] of before) view.isRetired = !cards.has(id);
  fill(wall, [...cards.keys()], () => [...cards.values()].map(({ node }) => node));
  if (cards.size !== before.size) chooseColumns();
  for (const camera of cameras) {
    const tones = incidents.filter((x) => x.camera_ids.includes(camera.id)).map(toneOf);
    updateCard(cards.get(camera.id), camera, ["alarm", "possible"].find((tone) => tones.includes(tone)));
  }
  showServices(status);
}

/** Chooses the number of columns that gives the largest pictures with every camera in sight. */
function chooseColumns() {
  const pictureWidth = (columns) =>
    Math.min(wall.clientWidth / columns, USUAL_ASPECT * (wall.clientHeight / Math.ceil(cards.size / columns) - CARD_TRIM_PX));
  const choices = Array.from({ length: Math.min(cards.size, wall.clientWidth / 220) }, (_, place) => place + 1);
  wall.style.setProperty("--columns", choices.sort((one, other) => pictureWidth(other) - pictureWidth(one))[0] ?? 1);
}

function newCard(camera) {
  const card = { node: fromTemplate("camera-card"), view: new LiveView(camera), camera };
  const holder = find(".holder", card.node);
  holder.append(card.view.node);
  find(".edit", card.node).onclick = async () => {
    await editZones(card.camera, card.view);
    holder.append(card.view.node);
  };
  find("button.moved", card.node).onclick = () => act(`cameras/${camera.id}/in-place`, "POST");
  return card;
}

function updateCard(card, camera, tone) {
  const { node, view } = Object.assign(card, { camera });
  view.update(camera);
  if (node.contains(view.node)) {
    view.drawZones([
      ...camera.site_zones.map((zone) => ["site", zone]),
      ...camera.drawn_zones.map((zone) => ["drawn", zone]),
    ]);
  }
  node.style.setProperty("--edge", tone ? `var(--${tone})` : "");
  setTone(find(".dot", node), camera.degraded.length ? "warn" : { online: "good", offline: "warn" }[camera.state]);
  find("h2", node).textContent = camera.name;
  find(".edit", node).disabled = camera.state !== "online";
  find(".health", node).textContent = health(camera);
  setTone(find(".health", node), (camera.dropped_share > 0.05 || isReduced(camera)) && "warn");
  find(".quiet", node).textContent = camera.armed ? (camera.snooze ? "Snoozed" : "") : "Disarmed";
  for (const part of node.querySelectorAll(".moved")) part.hidden = !camera.moved;
}

function health({ sensor, picture_wh, fps, lag, dropped_share, visibility, night }) {
  if (!picture_wh) return "No picture";
  const dropped = `${Number((100 * dropped_share).toFixed(1))}% dropped`;
  const pace = fps ? [`${Math.round(fps)} fps`, `${Math.round(1000 * lag)} ms lag`, dropped] : [];
  const sight = visibility === null ? [] : [`${5 * Math.round(20 * visibility)}% range${night ? " (night)" : ""}`];
  return [`${sensorName(sensor)} ${picture_wh.join("×")}`, ...sight, ...pace].join(" · ");
}

function showServices({ outlets, clips, last_down: down }) {
  const items = [
    ...outlets.map(({ name, problem }) => [name.startsWith("file ") ? "Events file" : capitalised(name), problem ? "warn" : "good"]),
    [`Clips: ${size(clips.used_bytes)} of ${size(clips.quota_bytes)}`],
    ...(down ? [[`Last down for ${span(down.since, down.until)}, until ${minute(down.until)}`]] : []),
  ];
  fill(find("#services"), items, () =>
    items.map(([text, tone]) => {
      const item = element("li", text);
      if (tone) item.prepend(element("i", "", `dot ${tone}`));
      return item;
    }),
  );
}
