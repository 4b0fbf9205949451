// The list of alerts.

import { openAlert, refreshOpenAlert } from "./alert-dialog.js";
import { act, api, find, fromTemplate, setTone } from "./page.js";
import { bearing, moment, span } from "./wording.js";

const PAGE = 40;
const MOST_SHOWN = 1000;
let wanted = PAGE;
let rows = new Map();
let requests = 0;

find("#older").onclick = () => {
  wanted += PAGE;
  refreshAlerts();
};

export async function refreshAlerts() {
  const request = ++requests;
  const alerts = await api(`alerts?limit=${wanted}`);
  if (request !== requests) return; // A newer list is on its way.
  // Rows are reused, so that pictures do not flicker and the focus stays where it is.
  const before = rows;
  rows = new Map(alerts.map(({ id }) => [id, before.get(id) ?? fromTemplate("alert-row")]));
  for (const [id, row] of before) if (!rows.has(id)) row.remove();
  const list = find("#alerts");
  alerts.forEach((alert, place) => {
    const row = rows.get(alert.id);
    updateRow(row, alert);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
  });
  find("#no-alerts").hidden = alerts.length > 0;
  find("#older").hidden = alerts.length < wanted || wanted >= MOST_SHOWN;
  find("#acknowledge-all").onclick = () =>
    act(`alerts/acknowledge?through=${alerts[0].number}`, "POST");
  await refreshOpenAlert();
}

function updateRow(row, alert) {
  row.classList.toggle("new", !alert.acknowledged);
  const picture = find("img", row);
  picture.hidden = !alert.files.includes("close-up.jpg");
  if (!picture.hidden && !picture.src) picture.src = `api/alerts/${alert.id}/close-up.jpg`;
  find("b", row).textContent = alert.camera;
  const lasted = alert.end ? ` · ${span(alert.end.duration)}` : "";
  find(".when", row).textContent = moment(alert.time) + lasted;
  find(".where", row).textContent = bearing(alert);
  const [text, tone] = standing(alert);
  find(".pill", row).textContent = text;
  setTone(find(".pill", row), tone);
  find(".open", row).onclick = () => openAlert(alert);
  find(".tick", row).hidden = Boolean(alert.acknowledged);
  find(".tick", row).onclick = () => act(`alerts/${alert.id}/acknowledge`, "POST");
}

function standing({ verdict, end }) {
  if (verdict) return verdict === "drone" ? ["Drone", "alarm"] : ["Not a drone"];
  return end ? [""] : ["In view", "alarm"];
}
