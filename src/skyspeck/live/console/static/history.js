// The search of past incidents, whose filter and page are kept in the address.

import { asOfNow } from "./incident-list.js";
import { IncidentRows } from "./incident-rows.js";
import { act, address, api, element, fill, find, go, setTone, toast } from "./page.js";
import { ask } from "./question.js";
import { drawTimeline } from "./timeline.js";
import { counted, localText, timeOf, zoneId } from "./wording.js";

const PAGE = 50;
const DAY_MS = 86400000;
const FIRST_PAGE = { before: "", after: "" };
const form = find("#filter");
const KEYS = [...form.elements].map(({ name }) => name).filter((name) => !name.endsWith("-time"));
const rows = new IncidentRows(find("#results"));
let shownQuery = null;
let shownFilter = null;
let found = [];
let requests = 0;
let now = Date.now();

const queryOf = (keys) => new URLSearchParams(Object.entries(keys).filter(([, value]) => value));
const filter = () => Object.fromEntries(KEYS.map((key) => [key, address()[key] ?? ""]));
const search = (changes) => go({ ...changes, ...FIRST_PAGE });
const iso = (time) => new Date(time).toISOString();
const dayAfter = (day, days = 1) => iso(Date.parse(day) + days * DAY_MS).slice(0, 10);
/** A drone that came before the period and stayed into it belongs to it. */
const asked = ({ since, ...keys }) => ({ in_view_since: since, ...keys });

form.onchange = ({ target }) => {
  const key = target.name.replace("-time", "");
  const [field, clock] = [form.elements[key], form.elements[`${key}-time`]];
  if (!clock) return search({ [key]: field.value });
  if (clock.value && !field.value && target === clock) field.value = localText(now).slice(0, 10);
  if (!field.value) return search({ [key]: "" });
  if (field.value < "1971" || field.value.length > 10) return; // The year is half typed, or overtyped.
  // A day without a time counts whole.
  const day = key === "until" && !clock.value ? dayAfter(field.value) : field.value;
  search({ [key]: timeOf(`${day}T${clock.value || "00:00"}`) });
};
find("#clear-filter").onclick = () => search(Object.fromEntries(KEYS.map((key) => [key, ""])));
find("#last-month").onclick = () => search({ since: iso(now - 30 * DAY_MS), until: "" });
// The night that ended this morning, or that is ending now.
find("#last-night").onclick = () => {
  const today = localText(now).slice(0, 10);
  search({ since: timeOf(`${dayAfter(today, -1)}T18:00`), until: timeOf(`${today}T08:00`) });
};
find("#newest").onclick = () => go(FIRST_PAGE);
find("#newer").onclick = () => go({ before: "", after: String(rows.shown[0].number) });
find("#older").onclick = () => go({ before: String(rows.shown.at(-1).number), after: "" });
find("#oldest").onclick = () => go({ before: "", after: "0" });
find("#choose-page").onchange = ({ target }) => choose(target.checked);
find("#results").onchange = showChosen;
find("#acknowledge-chosen").onclick = async () => {
  if (await act(`incidents/acknowledge?seen=${rows.seen}`, "POST", { incidents: rows.chosen })) choose(false);
};

export function showHistoryNow({ cameras, time }) {
  now = Date.parse(time);
  const select = find("#filter [name=camera]");
  const chosen = address().camera ?? "";
  const choices = new Map([["", "Any"], ...cameras.map(({ id, name }) => [id, name])]);
  if (!choices.has(chosen)) choices.set(chosen, chosen); // This camera has left the site file.
  fill(select, [...choices], (all) =>
    all.map(([value, name]) => Object.assign(element("option", name), { value, selected: value === chosen })),
  );
  rows.show(found.map(asOfNow));
}

export async function refreshHistory() {
  const request = ++requests;
  const [keys, { before, after }] = [filter(), address()];
  const query = queryOf({ ...keys, before, after }).toString();
  const isNew = query !== shownQuery;
  if (isNew) showFilter(keys);
  linkReports(keys);
  const get = (route, more) => api(`incidents${route}?${queryOf({ ...asked(keys), ...more })}`);
  try {
    const [page, [newest], [oldest], { count }] = await Promise.all([
      get("", { before, after, limit: PAGE }),
      get("", { limit: 1 }),
      get("", { limit: 1, after: "0" }),
      get("/count"),
    ]);
    if (request !== requests) return;
    const isOtherPage = isNew && shownQuery !== null && JSON.stringify(keys) === shownFilter;
    [shownQuery, shownFilter] = [query, JSON.stringify(keys)];
    found = page;
    rows.show(found.map(asOfNow), isNew);
    if (isNew) choose(false);
    if (isOtherPage) find("#found").parentElement.scrollIntoView();
    showFound(counted(count, "incident"));
    showPager(page, newest, oldest);
    Object.assign(find("#acknowledge-found"), {
      disabled: !newest || keys.acknowledged === "true",
      onclick: () => acknowledgeFound(keys, newest),
    });
    const until = keys.until ? Date.parse(keys.until) : now;
    const since = keys.since ? Date.parse(keys.since) : until - DAY_MS;
    await drawTimeline(since, until, (more) => get("/timeline", more), search);
  } catch (error) {
    if (error.status !== 422) throw error;
    found = [];
    rows.show(found, true);
    showPager([]);
    find("#acknowledge-found").disabled = true;
    showFound(`This filter cannot be used: ${error.message}`, "warn");
  }
}

/** Acknowledges only ended incidents that the search had found, so that no drone in the air is silenced unseen. */
async function acknowledgeFound(keys, newest) {
  const through = rows.heldBack ? (rows.shown[0]?.number ?? 0) : newest.number;
  const seen = Math.max(rows.heldBack ? 0 : newest.alarm, rows.seen);
  const query = (open) => queryOf({ ...asked(keys), acknowledged: "false", open });
  try {
    const [past, live] = await Promise.all([api(`incidents/count?${query("false")}&through=${through}`), api(`incidents/count?${query("true")}`)]);
    const left = live.count ? ` This leaves ${counted(live.count, "incident")} still in view, to be acknowledged in the list.` : "";
    if (!past.count) return ask("No past incident needs it", left, {});
    ask(`Acknowledge ${counted(past.count, "past incident")}?`, `It cannot be undone.${left}`, {
      Acknowledge: () => act(`incidents/acknowledge?${query("false")}&through=${through}&seen=${seen}`, "POST"),
    });
  } catch (error) {
    toast(`Not saved: ${error.message}`);
  }
}

function showFilter(keys) {
  for (const [key, value] of Object.entries(keys)) {
    const [field, clock] = [form.elements[key], form.elements[`${key}-time`]];
    if (!clock) field.value = value;
    else if (![field, clock].includes(document.activeElement)) [field.value, clock.value] = dayAndTime(key, value);
  }
}

/** Midnight is shown as a whole day: the one that it begins, or for `until` the one that it ends. */
function dayAndTime(key, value) {
  const [day, time] = Date.parse(value) ? localText(value).split("T") : ["", ""];
  return time === "00:00" ? [key === "until" ? dayAfter(day, -1) : day, ""] : [day, time];
}

function showFound(text, tone) {
  fill(find("#found"), [text], (same) => same);
  setTone(find("#found"), tone);
}

function showPager(page, newest, oldest) {
  find("#newer").disabled = !page.length || page[0].id === newest.id;
  find("#older").disabled = !page.length || page.at(-1).id === oldest.id;
  find("#newest").disabled = page[0]?.id === newest?.id;
  find("#oldest").disabled = page.at(-1)?.id === oldest?.id;
}

function linkReports(keys) {
  for (const format of ["html", "csv"]) {
    find(`#report-${format}`).href = `api/report?${queryOf({ ...asked(keys), timezone: zoneId(), format })}`;
  }
}

function choose(checked) {
  for (const box of document.querySelectorAll("#results input, #choose-page")) box.checked = checked;
  showChosen();
}

function showChosen() {
  find("#acknowledge-chosen").disabled = !rows.chosen.length;
}
