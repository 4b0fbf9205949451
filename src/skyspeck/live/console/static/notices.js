// What a guard must see and hear whatever else is open: the verdict, problems, and what is silenced.

import { waitingIncidents } from "./incident-list.js";
import { act, address, element, fill, find, go, setTone } from "./page.js";
import { soundAlarm, soundOnce } from "./sound.js";
import { by, capitalised, counted, finding, hasArea, isReduced, minute, toneOf } from "./wording.js";

const STALE_LIST = "The list of incidents does not load, so it is out of date.";
const strip = find("#warnings");
let failing = new Set();
let heard = 0;

const hasBegun = (flight, time) => new Date(flight.start) <= new Date(time);
const surestOf = (incidents) => incidents.find((x) => x.certainty === "identified") ?? incidents[0];

new MutationObserver(moveStrip).observe(document.body, { subtree: true, attributeFilter: ["open"] });
document.onfullscreenchange = moveStrip;

export function showNotices(status, isListStale) {
  const { cameras, incidents, unacknowledged } = status;
  document.body.classList.remove("lost");
  const problems = [...status.problems, ...(isListStale ? [STALE_LIST] : [])];
  showVerdict(...verdict(status), problems, unacknowledged);
  showSilenced(status);
  for (const badge of document.querySelectorAll(".badge")) badge.textContent = unacknowledged || "";

  const waiting = [...incidents.filter((x) => x.waiting), ...(unacknowledged ? waitingIncidents() : [])];
  const shownId = find("#incident-dialog").dataset.incident;
  const other = surestOf(waiting.filter(({ id }) => id !== shownId && id !== address().incident));
  const failed = cameras.filter((camera) => camera.state === "offline" || camera.blind);
  const news = other && `Waiting: ${finding(other).toLowerCase()} on ${other.cameras.join(", ")}`;
  warn(".warning", news, other && toneOf(other));
  find(".warning", strip).onclick = () => {
    if (document.fullscreenElement) document.exitFullscreen();
    go({ incident: other.id });
  };
  const [trouble, ...more] = [...failed.map((x) => `${x.name} ${x.state === "offline" ? "is offline" : "cannot see"}`), ...(isListStale ? [STALE_LIST] : [])];
  warn(".trouble", trouble && trouble + (more.length ? `, and ${more.length} more` : ""), "warn");

  const tone = waiting.every((x) => x.certainty === "possible") ? "possible" : "identified";
  const latest = Math.max(heard, ...waiting.map(({ alarm }) => alarm));
  if (latest > heard) soundOnce(tone);
  else if (unacknowledged) soundAlarm(tone);
  if (failed.some(({ id }) => !failing.has(id))) soundOnce("fault", 3);
  [failing, heard] = [new Set(failed.map(({ id }) => id)), latest];
}

export function showLost(text, isAlarming) {
  document.body.classList.add("lost");
  showVerdict(text, "warn", ["No news comes from Skyspeck, so this page is out of date."]);
  warn(".warning", "");
  warn(".trouble", text, "warn");
  if (isAlarming) soundAlarm("fault");
}

function verdict({ cameras, incidents, flights, problems, time, unacknowledged }) {
  const flying = incidents.filter((x) => x.certainty && !x.silenced);
  const surest = surestOf(flying);
  if (surest) return [finding(surest) + (flying.length > 1 ? ` and ${flying.length - 1} more` : ""), toneOf(surest)];
  const count = (test) => cameras.filter(test).length;
  const some = (number, state, tone = "warn") => [`${number} of ${cameras.length} ${state}`, tone];
  const [offline, blind] = [count((x) => x.state === "offline"), count((x) => x.blind)];
  if (offline) return some(offline, "offline");
  if (blind) return some(blind, "cannot see");
  if (unacknowledged) return [`${unacknowledged} to acknowledge`, "warn"];
  if (count(isReduced)) return some(count(isReduced), "in poor visibility");
  if (count((x) => x.state === "starting")) return ["Starting", null];
  if (!count((x) => x.armed && !x.snooze)) return [count((x) => x.armed) ? "Snoozed" : "Disarmed", "quiet"];
  const [disarmed, snoozed] = [count((x) => !x.armed), count((x) => x.snooze)];
  const underWay = flights.filter((flight) => hasBegun(flight, time));
  if (!underWay.every(hasArea)) return ["Every drone is authorised", "quiet"];
  if (disarmed) return some(disarmed, "disarmed", "quiet");
  if (snoozed) return some(snoozed, "snoozed", "quiet");
  if (underWay.length) return [`${counted(underWay.length, "flight")} authorised`, "quiet"];
  return problems.length ? ["Watching, with problems", "warn"] : ["Watching", "good"];
}

function showVerdict(text, tone, problems, unacknowledged = 0) {
  // A screen reader speaks these at each change, so they are set only when they differ.
  fill(find("#verdict"), [text], (same) => same);
  setTone(find("#verdict"), tone);
  fill(find("#problems"), problems, (lines) => lines.map((line) => element("li", capitalised(line))));
  document.title = `${unacknowledged ? `(${unacknowledged}) ` : ""}${text} · Skyspeck`;
}

/** A dialog or a full-screen clip covers the verdict, so a strip of warnings goes into whichever is on top. */
function moveStrip() {
  const cover = document.fullscreenElement ?? [...document.querySelectorAll("dialog[open]:not(#sign-in)")].at(-1);
  if (cover && cover !== strip.parentElement) cover.prepend(strip);
}

function warn(selector, text, tone) {
  const line = find(selector, strip);
  line.hidden = !text;
  fill(line, [text ?? ""], (same) => same);
  setTone(line, tone);
}

function showSilenced({ cameras, flights, time }) {
  const lines = [];
  const addCameras = (stateOf, undo, route, ...how) => {
    for (const [state, some] of Map.groupBy(cameras, stateOf)) {
      const names = some.length > 1 && some.length === cameras.length ? "All cameras" : some.map((x) => x.name).join(", ");
      if (state) lines.push([`${names}: ${state}`, undo, some.map((x) => [`cameras/${x.id}/${route}`, ...how])]);
    }
  };
  addCameras((x) => x.switch?.armed === false && `disarmed${by(x.switch.user)} since ${minute(x.switch.since)}`, "Undo", "disarming", "DELETE");
  addCameras((x) => x.snooze && `snoozed${by(x.snooze.user)} until ${minute(x.snooze.until)}`, "End snooze", "snooze", "PUT", { minutes: 0 });
  for (const flight of flights.toSorted((one, other) => new Date(one.start) - new Date(other.start))) {
    const { id, name, start, end, radius, max_height, user, in_site_file } = flight;
    const from = hasBegun({ start }, time) ? "" : ` from ${minute(start)}`;
    const area = (radius ? `within ${radius} m` : hasArea(flight) ? "in its area" : "anywhere") + (max_height ? `, below ${max_height} m,` : "");
    lines.push([`${name}: authorised${by(in_site_file ? "the site file" : user)} to fly ${area}${from} until ${minute(end)}`, !in_site_file && "Revoke", [[`flights/${id}`, "DELETE"]]]);
  }
  fill(find("#silenced"), lines, () =>
    lines.map(([text, undo, requests]) => {
      const [line, button] = [element("li", text), element("button", undo, "small for-guard")];
      button.onclick = () => requests.forEach((asked) => act(...asked));
      if (undo) line.append(button);
      return line;
    }),
  );
}
