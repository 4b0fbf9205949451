// The latest incidents, beside every view.

import { IncidentRows } from "./incident-rows.js";
import { act, api, find, go } from "./page.js";
import { ask } from "./question.js";
import { counted } from "./wording.js";

const SHOWN = 30;
const rows = new IncidentRows(find("#incidents"));
let stored = [];
let open = [];
let requests = 0;
let waitingCount = 0;

find("#to-history").onclick = () => go({ view: "history" });
find("#show-new").onclick = () => rows.show(undefined, true);
find("#acknowledge-all").onclick = () => {
  // This reaches only to the newest on the screen, so that one which has only just come goes on sounding.
  const path = `incidents/acknowledge?waiting=true&through=${rows.shown[0]?.number ?? 0}&seen=${rows.seen}`;
  const unlisted = waitingCount - waitingIncidents().length;
  if (unlisted <= 0 || stored.length < SHOWN) return act(path, "POST");
  ask(`Acknowledge ${counted(waitingCount, "incident")}?`, `This list does not show ${unlisted} of them. It cannot be undone.`, {
    Acknowledge: () => act(path, "POST"),
  });
};

export const waitingIncidents = () => stored.filter((incident) => incident.waiting);

export async function refreshIncidents() {
  const request = ++requests;
  // One that still waits is listed however many have come since, and an identified one in any flock.
  const filters = ["", "&waiting=true", "&waiting=true&certainty=identified"];
  const lists = await Promise.all(filters.map((more) => api(`incidents?limit=${SHOWN}${more}`)));
  if (request !== requests) return; // A newer list is on its way.
  stored = [...new Map(lists.flat().map((incident) => [incident.id, incident])).values()];
  stored.sort((one, other) => other.number - one.number);
  find("#no-incidents").hidden = stored.length > 0;
  find("#to-history").hidden = stored.length < SHOWN;
  show();
}

export function showIncidentsNow({ incidents, unacknowledged }) {
  [open, waitingCount] = [incidents, unacknowledged];
  find("#acknowledge-all").disabled = !unacknowledged;
  show();
}

/** Gives an incident that is still in view its present place. */
export function asOfNow(incident) {
  const now = incident.ended ? null : open.find(({ id }) => id === incident.id);
  return now ? { ...incident, bearings: now.bearings, position: now.position, place: now.place } : incident;
}

function show() {
  rows.show(stored.map(asOfNow));
  Object.assign(find("#show-new"), { hidden: !rows.heldBack, textContent: `${rows.heldBack} new` });
}
