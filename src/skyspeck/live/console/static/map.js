// The site from above. Leaflet takes a string for HTML, so every name is handed to it as a node.

import { Areas } from "./map-areas.js";
import { Labels } from "./map-labels.js";
import { themeColour } from "./marks.js";
import { address, api, element, find, go, setTone, toast } from "./page.js";
import { shieldSpot } from "./presses.js";
import { Replay } from "./replay.js";
import { bearing, finding, hasArea, height, isReduced, silence, toneOf } from "./wording.js";

const METRES_A_DEGREE = 111320;
const UNKNOWN_RANGE_M = 100;
const BEYOND_THE_EDGE = 1.5;
const HANDS_OFF_MS = 60000;
const LEAST_SPEED_M_S = 1;
const SHORTEST_GAP_S = 3;
const ARROW_PX = 30;
const MOST_NAMED_SPECKS = 3;
let map = null;
let touchedAt = -Infinity;
let ground, fixed, moving, labels, areas;
let groundKey, fixedKey, movingKey, fittedKey;
let planBounds = [];
let namedAreas = [];
let fixedLabels = [];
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
  namedAreas = config.areas;
  if (incident || !id) {
    if (incident || replay) fittedKey = null;
    replay?.stop();
    replay = incident ? new Replay(id, incident, drawIncidents) : null;
  }
  find("#replay").hidden = !replay;
  if (status) showOnMap(status);
}

export function showOnMap(latest) {
  const latestAlarm = ({ incidents }) => Math.max(0, ...incidents.filter((x) => x.waiting).map((x) => x.alarm));
  if (status && address().replay && latestAlarm(latest) > latestAlarm(status)) go({ replay: "" }); // The present comes first.
  status = latest;
  if (!map || find("#map-view").hidden) return;
  const cameras = status.cameras.filter((camera) => camera.position);
  const corners = [...cameras.flatMap(wedgeOf), ...planBounds, ...namedAreas.flatMap((area) => area.corners), ...(replay?.points ?? [])];
  find("#no-map").hidden = corners.length > 0;
  find("#map").hidden = !corners.length;
  if (!corners.length) return;
  keepInView(corners, replay ? [] : status.incidents.filter((x) => x.position).map((x) => pointOf(x.position)));
  areas.show(namedAreas);
  drawSite(cameras);
  drawIncidents(replay ? replay.shown : status.incidents);
  const isFlying = status.incidents.some((x) => x.certainty && !x.silenced);
  find("#replay .end").textContent = isFlying ? "Back to the live drone" : "Back to live";
  setTone(find("#replay .end"), isFlying && "alarm");
}

/** Follows drones off the edge, but not while a person has lately moved the map. */
function keepInView(corners, drones) {
  map.invalidateSize();
  const key = JSON.stringify([corners, map.getSize()]);
  const isFree = !areas.isEditing && performance.now() - touchedAt > HANDS_OFF_MS;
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
  [labels, areas] = [new Labels(made), new Areas(made)];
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

/** The camera's view, out to where a drone alerts in clear air. A camera that has given no picture has no range yet. */
function wedgeOf({ position, heading, field_of_view: width, range }) {
  const [apex, lengthM] = [pointOf(position), range ?? UNKNOWN_RANGE_M];
  if (heading === null) return [apex];
  return [apex, ...Array.from({ length: 13 }, (_, n) => along(apex, heading + width * (n / 12 - 0.5), lengthM))];
}

function along({ lat, lng }, azimuth, metres) {
  const [angle, degrees] = [(azimuth * Math.PI) / 180, metres / METRES_A_DEGREE];
  return L.latLng(lat + degrees * Math.cos(angle), lng + (degrees * Math.sin(angle)) / Math.cos((lat * Math.PI) / 180));
}

function drawSite(cameras) {
  const troubles = cameras.map((x) => (x.state !== "online" ? x.state : x.blind ? "cannot see" : x.moved ? "moved" : isReduced(x) ? "poor visibility" : ""));
  const wedges = cameras.map(wedgeOf);
  const key = JSON.stringify([cameras.map((x) => x.name), wedges, troubles, status.flights]);
  if (fixedKey === (fixedKey = key)) return;
  fixed.clearLayers();
  fixedLabels = [];
  cameras.forEach((camera, place) => {
    const [trouble, wedge] = [troubles[place], wedges[place]];
    const color = colourOf(trouble ? "warn" : "good");
    const style = { color, weight: 1, opacity: 0.4, fillOpacity: trouble ? 0 : 0.06, interactive: false };
    fixed.addLayer(L.polygon(wedge, { ...style, dashArray: trouble && "4 6" }));
    fixed.addLayer(L.circleMarker(wedge[0], { color, radius: 5, fillOpacity: 1, interactive: false }));
    fixedLabels.push({ key: camera.id, at: wedge[0], text: camera.name + (trouble && ` (${trouble})`), className: "", radius: 6 });
  });
  for (const flight of status.flights.filter(hasArea)) {
    const style = { color: colourOf("quiet"), weight: 1.5, dashArray: "6 6", fillOpacity: 0.05, interactive: false };
    const shape = flight.radius ? L.circle(pointOf(flight), { ...style, radius: flight.radius }) : L.polygon(flight.area, style);
    fixedLabels.push({ key: flight.id, at: shape.addTo(fixed).getBounds().getCenter(), text: `Authorised: ${flight.name}`, className: "", radius: 0 });
  }
}

function drawIncidents(incidents) {
  const specks = replay ? [] : status.specks;
  if (!fittedKey || movingKey === (movingKey = JSON.stringify([incidents, specks, map.getBounds(), fixedKey, areas.labels]))) return;
  moving.clearLayers();
  const quiet = specks.flatMap(drawSpeck).slice(-MOST_NAMED_SPECKS);
  const named = incidents.flatMap((incident) => {
    const tone = toneOf(incident);
    const style = { color: colourOf(tone), interactive: false };
    const name = [finding(incident), incident.call_sign ?? silence(incident)].filter(Boolean).join(" · ");
    for (const stretch of unbroken(incident.trail)) moving.addLayer(L.polyline(stretch, { ...style, weight: 3, opacity: 0.7, className: "trail" }));
    const drawn = incident.position ? [drawDrone(incident, style)] : incident.bearings.flatMap((each) => drawBearing(each, style));
    return drawn.map(({ text, ...label }, n) => ({ ...label, key: `${incident.id} ${n}`, text: `${name}\n${text}`, className: `named ${tone ?? ""}` }));
  });
  const lines = moving.getLayers().filter((layer) => layer instanceof L.Polyline);
  labels.draw([...named, ...fixedLabels, ...areas.labels, ...quiet], lines.map((line) => line.getLatLngs()));
}

/** No line is drawn where there was no position. A long flight's points lie further apart. */
function unbroken(trail) {
  const steps = trail.map(([time], n) => time - (trail[n - 1]?.[0] ?? -Infinity));
  const longest = Math.max(SHORTEST_GAP_S, 2 * steps.toSorted((one, other) => one - other)[(steps.length - 1) >> 1]);
  const stretches = [];
  trail.forEach((point, n) => {
    if (!n || steps[n] > longest) stretches.push([]);
    stretches.at(-1).push(point.slice(1, 3));
  });
  return stretches;
}

/** Returns what its label needs. */
function drawDrone({ id, position, place }, style) {
  const at = pointOf(position);
  moving.addLayer(L.circle(at, { ...style, radius: position.error, weight: 1, className: "error" }));
  if (position.course != null && position.speed >= LEAST_SPEED_M_S) drawArrow(at, position.course, style);
  const dot = L.circleMarker(at, { ...style, radius: 7, fillOpacity: 1, interactive: true, className: "drone" }).addTo(moving);
  // It opens on the press, since the dot may be drawn anew before the button comes up.
  dot.on("mousedown click", ({ originalEvent }) => {
    shieldSpot(originalEvent);
    go({ incident: id });
  });
  const text = [place, [height(position), `±${Math.ceil(position.error)} m`].filter(Boolean).join(", ")];
  return { at, text: text.filter(Boolean).join("\n"), radius: 10 };
}

/** A speck is drawn thin and grey, since it is no alarm. */
function drawSpeck({ track, call_sign, position, bearings: [seen] }) {
  const style = { color: colourOf(), weight: 1, dashArray: "2 6", className: "speck", interactive: false };
  const drawn = position ? { at: L.circleMarker(pointOf(position), { ...style, radius: 5, dashArray: null }).addTo(moving).getLatLng() } : drawBearing(seen, style);
  return [drawn].flat().map(({ at }) => ({ key: `${seen.camera} ${track}`, at, text: call_sign ?? "Too far to tell", className: "", radius: 5 }));
}

/** The arrow has the same length at any speed and zoom. */
function drawArrow(from, course, style) {
  const step = (point, azimuth, px) => point.add([px * Math.sin((azimuth * Math.PI) / 180), -px * Math.cos((azimuth * Math.PI) / 180)]);
  const tip = step(map.project(from), course, ARROW_PX);
  const [left, right] = [-150, 150].map((turn) => step(tip, course + turn, ARROW_PX / 3));
  const points = [tip, left, tip, right].map((point) => map.unproject(point));
  moving.addLayer(L.polyline([from, ...points], { ...style, weight: 3, smoothFactor: 0, className: "course" }));
}

/** A line that runs off the map, since a bearing says nothing of the range. Returns what its label needs. */
function drawBearing(each, style) {
  const place = each.position ?? status.cameras.find((camera) => camera.name === each.camera)?.position;
  if (!place) return [];
  const [from, view] = [pointOf(place), map.getBounds()];
  const acrossM = view.getNorthWest().distanceTo(view.getSouthEast());
  const end = along(from, each.azimuth, BEYOND_THE_EDGE * (acrossM + from.distanceTo(view.getCenter())));
  moving.addLayer(L.polyline([from, end], { weight: 3, dashArray: "10 8", className: "bearing", ...style }));
  return { at: along(from, each.azimuth, acrossM / 8), text: `${bearing(each)}\nrange unknown`, radius: 4 };
}
