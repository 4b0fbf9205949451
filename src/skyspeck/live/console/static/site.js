// Arming and snoozing, authorised flights, the site file, and the audit log.

import { act, api, element, fill, find, fromTemplate, go, logLine, setTone } from "./page.js";
import { ask } from "./question.js";
import { by, finding, localText, minute, moment, timeOf } from "./wording.js";

const PAGE = 20;
const HOUR_MS = 3600000;
const SNOOZE_MINUTES = { "15 minutes": 15, "1 hour": 60, "4 hours": 240, "12 hours": 720, "End the snooze": 0 };
const flight = find("#flight");
let cameraNames = new Map();
let entries = [];

flight.onchange = () => (find("fieldset", flight).disabled = flight.elements.where.value === "anywhere");
flight.onsubmit = async (event) => {
  event.preventDefault();
  const { name, start, end, where: _, ...area } = Object.fromEntries(new FormData(flight));
  if (await act("flights", "POST", { name, start: timeOf(start), end: timeOf(end), ...area })) {
    flight.elements.name.value = "";
  }
};
flight.oninput = ({ target }) => (target.isEdited = true);
find("#reload").onclick = async ({ target }) => {
  target.disabled = true;
  const fault = await api("reload", "POST").catch((error) => error);
  const refusal = fault?.status === 422 ? "The old file stays in force" : "Not reloaded";
  find("#reloaded").textContent = fault ? `${refusal}: ${fault.message}` : `Reloaded at ${moment(Date.now())}.`;
  setTone(find("#reloaded"), fault ? "warn" : "good");
  target.disabled = false;
};
find("#older-audit").onclick = () => loadAudit(`&before=${entries.at(-1).number}`);
find("#account button").onclick = async () => (await act("session", "DELETE")) && location.reload();

export function showSite({ cameras, user, time }) {
  cameraNames = new Map(cameras.map(({ id, name }) => [id, name]));
  const groups = cameras.map((camera) => [camera.name, [camera.id], stateOf(camera)]);
  if (cameras.length > 1) groups.unshift(["All cameras", [...cameraNames.keys()], ""]);
  fill(find("#switches"), groups, () => groups.map(switchRow));
  find("#account").hidden = !user.name;
  find("#account p").textContent = `Signed in as ${user.name} (${user.role})`;
  const { latitude = "", longitude = "" } = cameras.find((camera) => camera.position)?.position ?? {};
  const usual = { start: localText(time), end: localText(Date.parse(time) + HOUR_MS), latitude, longitude };
  for (const [name, value] of Object.entries(usual)) {
    const field = flight.elements[name];
    if (!field.isEdited && field !== document.activeElement) field.value = value;
  }
}

export async function refreshAudit() {
  if (document.body.dataset.role === "administrator") await loadAudit();
}

function stateOf({ armed, switch: switched, snooze }) {
  const why = switched ? `${by(switched.user)} since ${minute(switched.since)}` : " by the site's hours";
  return `${armed ? "Armed" : "Disarmed"}${why}${snooze ? `; snoozed until ${minute(snooze.until)}` : ""}`;
}

function switchRow([name, ids, state]) {
  const row = fromTemplate("switch-row");
  find("b", row).textContent = name;
  find("span", row).textContent = state;
  const put = (route, body) => () => ids.forEach((id) => act(`cameras/${id}/${route}`, "PUT", body));
  find(".arming", row).onclick = () =>
    ask(`${name}: arm or disarm?`, "A disarmed camera raises no alerts and records nothing, until someone arms it.", {
      Arm: put("armed", { armed: true }),
      "Follow the site's hours": put("armed", { armed: null }),
      Disarm: put("armed", { armed: false }),
    });
  const snoozes = Object.entries(SNOOZE_MINUTES).map(([text, minutes]) => [text, put("snooze", { minutes })]);
  find(".snoozing", row).onclick = () =>
    ask(`${name}: snooze for how long?`, "Drones are recorded, but wake nobody.", Object.fromEntries(snoozes));
  return row;
}

/** Older pages stay, unless so much has happened that there would be a gap above them. */
async function loadAudit(more = "") {
  const page = await api(`audit?limit=${PAGE}${more}`);
  const older = entries.filter(({ number }) => number < page.at(-1)?.number);
  entries = more ? [...entries, ...page] : [...page, ...(older[0]?.number === page.at(-1)?.number - 1 ? older : [])];
  find("#older-audit").hidden = !(entries.at(-1)?.number > 1);
  fill(find("#audit"), entries, () => entries.map(auditLine));
}

function auditLine({ time, user, action, subject, detail, incident }) {
  const isDeleted = !incident && /^\d{8}T\d{6}Z-/.test(subject);
  const isNamedOtherwise = incident || /^flight-[0-9a-f]{8}$/.test(subject);
  const named = isDeleted ? "an incident since deleted" : !isNamedOtherwise && (cameraNames.get(subject) ?? subject);
  const what = [named, detail].filter(Boolean).join(", ");
  const line = logLine(time, `${user ?? "Someone"} ${action}${what && `: ${what}`}`);
  if (incident) {
    const names = incident.camera_ids.map((id) => cameraNames.get(id) ?? id).join(", ");
    const link = element("button", `${finding(incident)} on ${names}, ${minute(incident.time)}`, "link");
    link.onclick = () => go({ incident: incident.id });
    line.lastChild.append(" · ", link);
  }
  return line;
}
