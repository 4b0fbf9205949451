// Follows the site's status and the page's address, and says plainly when it no longer can.

import { showCameras } from "./cameras.js";
import { refreshHistory, showHistoryNow } from "./history.js";
import { refreshIncident, showIncidentNow } from "./incident-dialog.js";
import { refreshIncidents, showIncidentsNow } from "./incident-list.js";
import { refreshMap, showOnMap } from "./map.js";
import { colours } from "./marks.js";
import { showLost, showNotices } from "./notices.js";
import { STALE_MS, address, api, find, go } from "./page.js";
import "./presses.js";
import { signIn } from "./sign-in.js";
import { refreshAudit, showSite } from "./site.js";
import { moment, zone, zoneName } from "./wording.js";

const REFRESH_OF_VIEW = { history: refreshHistory, map: refreshMap, site: refreshAudit };
const tabs = [...document.querySelectorAll(".tabs button")];
const phone = matchMedia("(max-width: 860px)");
const clock = new Worker("static/clock.js");
let status = null;
let shownRevision = null;
let listDueAt = Infinity;

for (const tab of tabs) tab.onclick = () => go({ view: tab.dataset.view, replay: "" });
window.onhashchange = phone.onchange = () => {
  showView();
  if (status) refresh(status.revision);
};
showView();

// Polled, since a stream would hold one of the six connections that all tabs have to share.
for (;;) {
  try {
    status = await api("status");
    show();
  } catch (error) {
    shownRevision = null;
    const isSignedOut = error.status === 401;
    showLost(isSignedOut ? "Signed out" : "Not connected", Boolean(status) || !isSignedOut);
    if (isSignedOut) signIn();
    if (!("status" in error)) reportError(error);
  }
  await nextTick();
}

function nextTick() {
  return new Promise((resolve) => {
    clock.onmessage = resolve;
    setTimeout(resolve, 1000); // In case the worker did not load.
  });
}

function showView() {
  const views = tabs.map((tab) => tab.dataset.view).filter((x) => phone.matches || x !== "incidents");
  const view = views.includes(address().view) ? address().view : "cameras";
  document.body.dataset.view = view;
  for (const tab of tabs) tab.setAttribute("aria-current", tab.dataset.view === view);
  for (const section of find("main").children) section.hidden = section.id !== `${view}-view`;
}

function show() {
  Object.assign(colours, status.colours);
  zone.timeZone = status.timezone ?? undefined;
  document.body.dataset.role = status.user.role;
  find("#sign-in").close();
  find("#site-name").textContent = status.name ?? "Console";
  find("#clock").textContent = moment(status.time);
  for (const label of document.querySelectorAll(".zone")) label.textContent = `(${zoneName(status.time)})`;
  showNotices(status, performance.now() > listDueAt);
  for (const part of [showCameras, showIncidentsNow, showHistoryNow, showIncidentNow, showSite, showOnMap]) {
    part(status);
  }
  if (status.revision !== shownRevision) refresh(status.revision);
}

async function refresh(revision) {
  shownRevision = revision;
  listDueAt = Math.min(listDueAt, performance.now() + STALE_MS);
  try {
    await Promise.all([refreshIncidents(), refreshIncident(), REFRESH_OF_VIEW[document.body.dataset.view]?.()]);
    if (shownRevision === revision) listDueAt = Infinity;
  } catch (error) {
    shownRevision = null; // Asked for again at the next status.
    if (!("status" in error)) reportError(error);
  }
}
