// One incident: its clips, its facts, and what a person makes of it.

import { showFootage, stopClip } from "./clip-player.js";
import { asOfNow } from "./incident-list.js";
import { act, address, api, element, fill, find, go, logLine, request, setTone, toast } from "./page.js";
import { bearing, by, capitalised, compass, coordinates, counted, finding, moment, sensorName, silence, span, toneOf, whereabouts } from "./wording.js";

const STORY_EVERY_MS = 5000;
const dialog = find("#incident-dialog");
const part = (selector) => find(selector, dialog);
let incident = null;
let chosenAlert = null;
let requests = 0;
let askedAt = 0;

part(".close").onclick = () => dialog.close();
dialog.onclose = () => {
  if (dialog.open) return;
  stopClip();
  if (address().incident === dialog.dataset.asked) go({ incident: "" });
  incident = null;
  dialog.dataset.incident = "";
};
for (const button of dialog.querySelectorAll("[data-mark]")) {
  button.onclick = () => act(`incidents/${incident.id}/mark?seen=${incident.alarm}`, "PUT", { mark: button.dataset.mark || null });
}
part(".acknowledge").onclick = () => act(`incidents/${incident.id}/acknowledge?seen=${incident.alarm}`, "POST");
part(".hold").onchange = async ({ target }) => {
  if (!(await act(`incidents/${incident.id}/hold`, "PUT", { held: target.checked }))) show();
};
part(".replay").onclick = () => go({ view: "map", incident: "", replay: incident.ended && incident.id });
part(".evidence").onclick = ({ target }) => downloadEvidence(incident.id, target);

export async function refreshIncident() {
  const [asked, request] = [address().incident, ++requests];
  askedAt = performance.now();
  if (!asked) return dialog.close();
  const loaded = await api(`incidents/${encodeURIComponent(asked)}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (request !== requests || asked !== address().incident) return;
  if (!loaded?.alerts) {
    toast(`There is no incident ${asked}.`);
    return go({ incident: "" });
  }
  // A mark must not be given to a newcomer on the strength of an earlier clip.
  if (loaded.id !== incident?.id || loaded.gaps !== incident.gaps) chosenAlert = loaded.gaps ? loaded.alerts.at(-1)?.id : null;
  incident = loaded;
  Object.assign(dialog.dataset, { asked, incident: incident.id });
  if (!dialog.open) dialog.showModal();
  show();
}

export function showIncidentNow() {
  if (!incident) return;
  showFacts(asOfNow(incident));
  // A story goes on without any event.
  if (!incident.ended && performance.now() - askedAt > STORY_EVERY_MS) refreshIncident().catch(() => {});
}

function show() {
  const { alerts, mark, acknowledged } = incident;
  const alert = alerts.find(({ id }) => id === chosenAlert) ?? alerts[0];
  chosenAlert = alert?.id;
  part("h2").textContent = finding(incident);
  setTone(part("h2"), toneOf(incident));
  part(".when").textContent = moment(incident.time, { dated: true });
  const hasRepeats = new Set(alerts.map(({ camera }) => camera)).size < alerts.length;
  const nameOf = ({ camera, time }) => (hasRepeats ? `${camera}, ${moment(time)}` : camera);
  fill(part(".views"), alerts.map((each) => [each.id, nameOf(each), each.id === chosenAlert]), (views) => views.map(viewButton));
  showFootage(alert);
  showFacts(asOfNow(incident));
  fill(part(".log:not(.story)"), logOf(incident), (lines) => lines.map((line) => logLine(...line)));
  fill(part(".story"), incident.story, (chapters) => chapters.map(({ time, text }) => logLine(time, text)));
  for (const button of dialog.querySelectorAll("[data-mark]")) {
    button.setAttribute("aria-pressed", button.dataset.mark === mark);
  }
  part("[data-mark='']").disabled = !mark;
  part(".hold").checked = incident.held;
  part(".replay").hidden = !(incident.trail.length || alerts.some((x) => x.camera_position));
  part(".acknowledge").disabled = Boolean(acknowledged);
  part(".acknowledge").textContent = acknowledged ? "Acknowledged" : "Acknowledge";
}

function viewButton([id, camera, isChosen]) {
  const button = element("button", camera, "small");
  button.setAttribute("aria-pressed", isChosen);
  button.onclick = () => {
    chosenAlert = id;
    show();
  };
  return button;
}

function showFacts({ id, time, ended, reason, call_sign, position, bearings, alerts, ...rest }) {
  const alert = alerts.find((each) => each.id === chosenAlert);
  const facts = [
    ["Why", reason && capitalised(reason)],
    ["Silenced", silence(rest)],
    ["Call sign", call_sign],
    ["Gaps", rest.gaps > 0 && `Lost ${counted(rest.gaps, "time")}; what came after may be something else`],
    ["In view", ended ? span(time, ended) : "Now"],
    [ended && position ? "Last at" : "Position", position ? whereabouts({ ...rest, position, bearings }) : bearings.length > 0 && "Bearing only"],
    ["Coordinates", position && rest.place && coordinates(position)],
    ["Flying", position?.speed != null && `${Math.round(position.speed)} m/s${position.course == null ? "" : `, ${compass(position.course)}`}`],
    ...bearings.map((each) => [`From ${each.camera}`, bearing(each)]),
    ["Picture", alert && `${sensorName(alert.sensor)}, ${Math.round(alert.box.w)}×${Math.round(alert.box.h)} px`],
    ["Reference", id],
  ];
  fill(part("dl"), facts.filter(([, value]) => value), (all) =>
    all.flatMap(([name, value]) => [element("dt", name), element("dd", value)]),
  );
}

/** What the cameras said and what people did, in the order of time. */
function logOf({ alerts, log }) {
  const findings = alerts
    .flatMap((alert) => [{ certainty: "possible", ...alert }, ...alert.updates])
    .map((told) => [told.time, `${finding(told)}${told.reason ? ` (${told.reason})` : ""} on ${told.camera}`]);
  const actions = log.map(({ time, user, action, detail }) => [time, `${capitalised(action)}${by(user)}${detail ? `: ${detail}` : ""}`]);
  return [...findings, ...actions].sort(([one], [other]) => one.localeCompare(other));
}

async function downloadEvidence(id, button) {
  Object.assign(button, { disabled: true, textContent: "Packing…" });
  try {
    const zip = await (await request(`incidents/${id}/evidence.zip`)).blob();
    const href = URL.createObjectURL(zip);
    Object.assign(element("a"), { href, download: `incident-${id}.zip` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 600000);
  } catch (error) {
    toast(`No evidence was made: ${error.message}`);
  }
  Object.assign(button, { disabled: false, textContent: "Evidence" });
}
