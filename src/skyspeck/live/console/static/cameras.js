// The wall of cameras.

import { LiveView } from "./live-view.js";
import { act, find, fromTemplate, setTone } from "./page.js";
import { sensorName } from "./wording.js";
import { editZones } from "./zone-editor.js";

const cards = new Map();

export const hasDrone = (camera) => camera.tracks.some((track) => track.label === "drone");

export function showCameras(cameras) {
  if (cards.size && [...cards.keys()].join() !== cameras.map(({ id }) => id).join()) {
    location.reload(); // Restarted with another site file.
  }
  for (const camera of cameras) {
    if (!cards.has(camera.id)) cards.set(camera.id, newCard(camera));
    updateCard(cards.get(camera.id), camera);
  }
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
  find("#cameras").append(card.node);
  return card;
}

function updateCard(card, camera) {
  const { node, view } = Object.assign(card, { camera });
  view.update(camera);
  if (node.contains(view.node)) {
    view.drawZones([
      ...camera.site_zones.map((zone) => ["site", zone]),
      ...camera.drawn_zones.map((zone) => ["drawn", zone]),
    ]);
  }
  node.classList.toggle("has-drone", camera.armed && hasDrone(camera));
  setTone(find(".dot", node), { online: "good", offline: "warn" }[camera.state]);
  find("h2", node).textContent = camera.name;
  find(".sensor", node).textContent = sensorName(camera.sensor);
  find(".edit", node).disabled = camera.state !== "online";
  find(".health", node).textContent = health(camera);
  setTone(find(".health", node), camera.dropped_share > 0.05 && "warn");
  find(".disarmed", node).hidden = camera.armed;
  for (const part of node.querySelectorAll(".moved")) part.hidden = !camera.moved;
}

function health({ picture_wh, fps, lag, dropped_share }) {
  if (!picture_wh) return "No picture";
  const dropped = `${Number((100 * dropped_share).toFixed(1))}% dropped`;
  const pace = fps ? [`${Math.round(fps)} fps`, `${Math.round(1000 * lag)} ms lag`, dropped] : [];
  return [picture_wh.join("×"), ...pace].join(" · ");
}
