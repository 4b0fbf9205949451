// The site from above. Leaflet takes a string for HTML, so every name is handed to it as a node.

import { themeColour } from "./marks.js";
import { address, api, element, find, go, toast } from "./page.js";
import { Replay } from "./replay.js";
import { bearing, finding, silence, toneOf } from "./wording.js";

const METRES_A_DEGREE = 111320;
const SHORTEST_WEDGE_M = 250;
const BEYOND_THE_EDGE = 1.5;
const HANDS_OFF_MS = 60000;
let map = null;
let touchedAt = -Infinity;
let ground, fixed, moving;
let groundKey, fixedKey, movingKey, fittedKey;
let planBounds = [];
let status = null;
let replay = null;

const Grid = L.GridLayer.extend({ createTile: () => element("div", "", "grid") });
const pointOf = ({ latitude, longitude }) => L.latLng(latitude, longitude);
const colourOf = (tone) => themeColour(tone ?? "faint");

for (const kind of ["pointerdown", "wheel", "keydown"]) {
  find("#map").addEventListener(kind, () => (touchedAt = performance.now()), { capture: true, passive: true });
}
find("#replay .end").onclick = () => go({ replay: "" });

export async function refreshMap() {
  const id = address().replay;
  const [config, incident] = await Promise.all([api("map"), id && id !== replay?.id && loadIncident(id)]);
  map ??= newMap();
  drawGround(config);
  if (incident || !id) {
    if (incident || replay) fittedKey = null;
    replay?.stop();
    replay = incident ? new Replay(id, incident, (then) => drawIncidents([then])) : null;
  }
  find("#replay").hidden = !replay;
  showOnMap(status);
}

export function showOnMap(latest) {
  status = latest;
  if (!map || find("#map-view").hidden) return;
  const cameras = status.cameras.filter((camera) => camera.position);
  const wedgeM = wedgeLength(cameras);
  const corners = [...cameras.flatMap((camera) => wedgeOf(camera, wedgeM)), ...planBounds, ...(replay?.points ?? [])];
  find("#no-map").hidden = corners.length > 0;
  find("#map").hidden = !corners.length;
  if (!corners.length) return;
  keepInView(corners, replay ? [] : status.incidents.filter((x) => x.position).map((x) => pointOf(x.position)));
  drawSite(cameras, wedgeM);
  if (!replay) drawIncidents(status.incidents);
}

/** Follows drones off the edge, but not while a person has lately moved the map. */
function keepInView(corners, drones) {
  map.invalidateSize();
  const key = JSON.stringify([corners, map.getSize()]);
  const isFree = performance.now() - touchedAt > HANDS_OFF_MS;
  if (fittedKey && !(isFree && (key !== fittedKey || drones.some((x) => !map.getBounds().contains(x))))) return;
  fittedKey = key;
  map.fitBounds([...corners, ...drones], { padding: [40, 40], maxZoom: 19, animate: false });
}

function loadIncident(id) {
  return api(`incidents/${encodeURIComponent(id)}`).catch((error) => {
    if (error.status !== 404) throw error;
    toast(`There is no incident ${id}.`);
    go({ replay: "" });
  });
}

function newMap() {
  const made = L.map("map", { zoomSnap: 0.25, maxZoom: 22 });
  made.attributionControl.setPrefix(false);
  L.control.scale({ imperial: false }).addTo(made);
  [ground, fixed, moving] = [0, 1, 2].map(() => L.layerGroup().addTo(made));
  return made;
}

function drawGround({ tiles, attribution, plan }) {
  if (groundKey === (groundKey = JSON.stringify([tiles, attribution, plan]))) return;
  const credit = { attribution: element("span", attribution).innerHTML };
  ground.clearLayers();
  // Public tile servers refuse a request that names no site.
  if (tiles) ground.addLayer(L.tileLayer(tiles, { ...credit, maxNativeZoom: 19, maxZoom: 22, referrerPolicy: "origin" }));
  ground.addLayer(new Grid({ tileSize: 64, maxZoom: 22 }));
  if (plan) ground.addLayer(L.imageOverlay("api/map/plan", plan, { ...credit, pane: "tilePane" }));
  planBounds = plan ?? [];
}

/** A wedge shows where a camera looks. Its length is chosen for the eye, and is no range. */
function wedgeLength(cameras) {
  const points = cameras.map((camera) => pointOf(camera.position));
  return Math.max(...points.flatMap((one) => points.map((other) => one.distanceTo(other))), SHORTEST_WEDGE_M);
}

function wedgeOf({ position, heading, field_of_view: width }, lengthM) {
  const apex = pointOf(position);
  if (heading === null) return [apex];
  return [apex, ...Array.from({ length: 13 }, (_, n) => along(apex, heading + width * (n / 12 - 0.5), lengthM))];
}

function along({ lat, lng }, azimuth, metres) {
  const [angle, degrees] = [(azimuth * Math.PI) / 180, metres / METRES_A_DEGREE];
  return L.latLng(lat + degrees * Math.cos(angle), lng + (degrees * Math.sin(angle)) / Math.cos((lat * Math.PI) / 180));
}

function labelled(layer, text, tone = null, direction = "bottom") {
  const label = element("span", text, tone === null ? "" : `named ${tone ?? ""}`);
  const offset = direction === "bottom" ? [0, 6] : [0, -6];
  return layer.bindTooltip(label, { permanent: true, direction, offset, opacity: 1 });
}

function drawSite(cameras, wedgeM) {
  const troubles = cameras.map((x) => (x.state !== "online" ? x.state : x.blind ? "cannot see" : x.moved ? "moved" : ""));
  const wedges = cameras.map((camera) => wedgeOf(camera, wedgeM));
  const key = JSON.stringify([cameras.map((x) => x.name), wedges, troubles, status.flights]);
  if (fixedKey === (fixedKey = key)) return;
  fixed.clearLayers();
  cameras.forEach((camera, place) => {
    const [trouble, wedge] = [troubles[place], wedges[place]];
    const color = colourOf(trouble ? "warn" : "good");
    const style = { color, weight: 1, opacity: 0.4, fillOpacity: trouble ? 0 : 0.06, interactive: false };
    fixed.addLayer(L.polygon(wedge, { ...style, dashArray: trouble && "4 6" }));
    const dot = L.circleMarker(wedge[0], { color, radius: 5, fillOpacity: 1, interactive: false });
    fixed.addLayer(labelled(dot, camera.name + (trouble && ` (${trouble})`)));
  });
  for (const flight of status.flights.filter(({ radius }) => radius)) {
    const style = { color: colourOf("quiet"), weight: 1.5, dashArray: "6 6", fillOpacity: 0.05, interactive: false };
    fixed.addLayer(labelled(L.circle(pointOf(flight), { ...style, radius: flight.radius }), `Authorised: ${flight.name}`));
  }
}

function drawIncidents(incidents) {
  if (!fittedKey || movingKey === (movingKey = JSON.stringify([incidents, map.getBounds()]))) return;
  moving.clearLayers();
  for (const incident of incidents) {
    const { id, position, trail, bearings } = incident;
    const tone = toneOf(incident);
    const style = { color: colourOf(tone), interactive: false };
    const name = [finding(incident), incident.call_sign ?? silence(incident)].filter(Boolean).join(" · ");
    moving.addLayer(L.polyline(trail.map((point) => point.slice(1, 3)), { ...style, weight: 3, opacity: 0.7, className: "trail" }));
    if (position) {
      const dot = L.circleMarker(pointOf(position), { ...style, radius: 7, fillOpacity: 1, interactive: true, className: "drone" });
      const height = position.altitude === null ? "" : `altitude ${Math.round(position.altitude)} m, `;
      moving.addLayer(L.circle(pointOf(position), { ...style, radius: position.error, weight: 1, className: "error" }));
      const offTheTrail = trail.at(-Math.min(trail.length, 10))?.[1] > position.latitude ? "bottom" : "top";
      moving.addLayer(labelled(dot, `${name}\n${height}±${Math.ceil(position.error)} m`, tone, offTheTrail));
      dot.on("mousedown click", () => go({ incident: id }));
    }
    for (const each of position ? [] : bearings) drawBearing(each, name, tone, style);
  }
}

/** A line that runs off the map, since a bearing says nothing of the range. */
function drawBearing(each, name, tone, style) {
  const place = each.position ?? status.cameras.find((camera) => camera.name === each.camera)?.position;
  if (!place) return;
  const [from, view] = [pointOf(place), map.getBounds()];
  const acrossM = view.getNorthWest().distanceTo(view.getSouthEast());
  const end = along(from, each.azimuth, BEYOND_THE_EDGE * (acrossM + from.distanceTo(view.getCenter())));
  moving.addLayer(L.polyline([from, end], { ...style, weight: 3, dashArray: "10 8", className: "bearing" }));
  const anchor = L.circleMarker(along(from, each.azimuth, acrossM / 8), { radius: 0, stroke: false, interactive: false });
  moving.addLayer(labelled(anchor, `${name}\n${bearing(each)}\nrange unknown`, tone, "top"));
}
