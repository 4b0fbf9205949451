// What a guard must see and hear whatever else is open: the verdict, problems, and what is silenced.

import { waitingIncidents } from "./incident-list.js";
import { act, address, element, fill, find, go, setTone } from "./page.js";
import { soundAlarm, soundOnce } from "./sound.js";
import { by, capitalised, finding, minute, toneOf } from "./wording.js";

const STALE_LIST = "The list of incidents does not load, so it is out of date.";
let failing = new Set();
let heard = 0;

export function showNotices(status, isListStale) {
  const { cameras, incidents, unacknowledged } = status;
  document.body.classList.remove("lost");
  const problems = [...status.problems, ...(isListStale ? [STALE_LIST] : [])];
  showVerdict(...verdict(status), problems, unacknowledged);
  showSilenced(status);
  for (const badge of document.querySelectorAll(".badge")) badge.textContent = unacknowledged || "";

  const waiting = [...incidents.filter((x) => x.waiting), ...(unacknowledged ? waitingIncidents() : [])];
  const shownId = find("#incident-dialog").dataset.incident;
  const other = waiting.find(({ id }) => id !== shownId && id !== address().incident);
  const failed = cameras.filter((camera) => camera.state === "offline" || camera.blind);
  const news = other && `Waiting: ${finding(other).toLowerCase()} on ${other.cameras.join(", ")}`;
  warnInDialogs(news, other && toneOf(other), () => go({ incident: other.id }));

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
  warnInDialogs(text, "warn", null);
  if (isAlarming) soundAlarm("fault");
}

function verdict({ cameras, incidents, problems, unacknowledged }) {
  const flying = incidents.filter((x) => x.certainty && !x.silenced);
  const surest = flying.find((x) => x.certainty === "identified") ?? flying[0];
  if (surest) return [finding(surest) + (flying.length > 1 ? ` and ${flying.length - 1} more` : ""), toneOf(surest)];
  const count = (test) => cameras.filter(test).length;
  const some = (number, state) => [`${number} of ${cameras.length} ${state}`, "warn"];
  const [offline, blind] = [count((x) => x.state === "offline"), count((x) => x.blind)];
  if (offline) return some(offline, "offline");
  if (blind) return some(blind, "cannot see");
  if (unacknowledged) return [`${unacknowledged} to acknowledge`, "warn"];
  if (count((x) => x.state === "starting")) return ["Starting", null];
  if (!count((x) => x.armed && !x.snooze)) return [count((x) => x.armed) ? "Snoozed" : "Disarmed", "quiet"];
  return problems.length ? ["Watching, with problems", "warn"] : ["Watching", "good"];
}

function showVerdict(text, tone, problems, unacknowledged = 0) {
  // A screen reader speaks these at each change, so they are set only when they differ.
  fill(find("#verdict"), [text], (same) => same);
  setTone(find("#verdict"), tone);
  fill(find("#problems"), problems, (lines) => lines.map((line) => element("li", capitalised(line))));
  document.title = `${unacknowledged ? `(${unacknowledged}) ` : ""}${text} · Skyspeck`;
}

/** A dialog covers the verdict, and on a phone the whole page. */
function warnInDialogs(text, tone, onclick) {
  for (const warning of document.querySelectorAll("dialog .warning")) {
    Object.assign(warning, { hidden: !text, onclick });
    fill(warning, [text ?? ""], (same) => same);
    setTone(warning, tone);
  }
}

function showSilenced({ cameras, flights, time }) {
  const lines = [];
  const addCameras = (stateOf, undo, route, body) => {
    for (const [state, some] of Map.groupBy(cameras, stateOf)) {
      const names = some.length > 1 && some.length === cameras.length ? "All cameras" : some.map((x) => x.name).join(", ");
      if (state) lines.push([`${names}: ${state}`, undo, some.map((x) => [`cameras/${x.id}/${route}`, "PUT", body])]);
    }
  };
  addCameras((x) => x.switch?.armed === false && `disarmed${by(x.switch.user)} since ${minute(x.switch.since)}`, "Undo", "armed", { armed: null });
  addCameras((x) => x.snooze && `snoozed${by(x.snooze.user)} until ${minute(x.snooze.until)}`, "End snooze", "snooze", { minutes: 0 });
  for (const { id, name, start, end, radius, user } of flights) {
    const from = new Date(start) > new Date(time) ? ` from ${minute(start)}` : "";
    const area = radius ? `within ${radius} m` : "anywhere";
    lines.push([`${name}: authorised${by(user)} to fly ${area}${from} until ${minute(end)}`, "Revoke", [[`flights/${id}`, "DELETE"]]]);
  }
  fill(find("#silenced"), lines, () =>
    lines.map(([text, undo, requests]) => {
      const [line, button] = [element("li", text), element("button", undo, "small for-guard")];
      button.onclick = () => requests.forEach((asked) => act(...asked));
      line.append(button);
      return line;
    }),
  );
}
