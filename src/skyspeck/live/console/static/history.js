// The search of past incidents, whose filter and page are kept in the address.

import { asOfNow } from "./incident-list.js";
import { IncidentRows } from "./incident-rows.js";
import { act, address, api, element, fill, find, go, setTone } from "./page.js";
import { drawTimeline } from "./timeline.js";
import { counted, localText, timeOf } from "./wording.js";

const PAGE = 50;
const DAY_MS = 86400000;
const FIRST_PAGE = { before: "", after: "" };
const fields = [...find("#filter").elements];
const rows = new IncidentRows(find("#results"));
let shownQuery = null;
let found = [];
let requests = 0;
let now = Date.now();

const isTime = (field) => field.type === "datetime-local";
const queryOf = (keys) => new URLSearchParams(Object.entries(keys).filter(([, value]) => value));
const filter = () => Object.fromEntries(fields.map(({ name }) => [name, address()[name] ?? ""]));
const search = (changes) => go({ ...changes, ...FIRST_PAGE });
const iso = (time) => new Date(time).toISOString();

find("#filter").onchange = ({ target }) => {
  if (isTime(target) && target.value && target.value < "1971") return; // The year is half typed.
  search({ [target.name]: isTime(target) && target.value ? timeOf(target.value) : target.value });
};
find("#clear-filter").onclick = () => search(Object.fromEntries(fields.map(({ name }) => [name, ""])));
find("#last-month").onclick = () => search({ since: iso(now - 30 * DAY_MS), until: "" });
find("#last-night").onclick = () => {
  const evening = localText(now - 0.75 * DAY_MS).slice(0, 10);
  const morning = iso(Date.parse(evening) + DAY_MS).slice(0, 10);
  search({ since: timeOf(`${evening}T18:00`), until: timeOf(`${morning}T08:00`) });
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
  if (!choices.has(chosen)) choices.set(chosen, chosen); // One that has left the site file.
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
  const ask = (route, more) => api(`incidents${route}?${queryOf({ ...keys, ...more })}`);
  try {
    const [page, [newest], [oldest], { count }] = await Promise.all([
      ask("", { before, after, limit: PAGE }),
      ask("", { limit: 1 }),
      ask("", { limit: 1, after: "0" }),
      ask("/count"),
    ]);
    if (request !== requests) return;
    shownQuery = query;
    found = page;
    rows.show(found.map(asOfNow), isNew);
    if (isNew) choose(false);
    showFound(counted(count, "incident"));
    showPager(page, newest, oldest);
    const limits = () => ({ through: newest.number, seen: Math.max(newest.alarm, rows.seen) });
    Object.assign(find("#acknowledge-found"), {
      disabled: !newest,
      onclick: () => act(`incidents/acknowledge?${queryOf({ ...keys, ...limits() })}`, "POST"),
    });
    const until = keys.until ? Date.parse(keys.until) : now;
    const since = keys.since ? Date.parse(keys.since) : until - DAY_MS;
    linkReports(keys.since ? since : until - 30 * DAY_MS, until);
    await drawTimeline(since, until, (more) => ask("/timeline", more), search);
  } catch (error) {
    if (error.status !== 422) throw error;
    found = [];
    rows.show(found, true);
    showPager([]);
    find("#acknowledge-found").disabled = true;
    showFound(`This filter cannot be used: ${error.message.replace("query.", "")}`, "warn");
  }
}

function showFilter(keys) {
  for (const field of fields.filter((each) => each !== document.activeElement || !isTime(each))) {
    const value = keys[field.name];
    field.value = isTime(field) ? (Date.parse(value) ? localText(value) : "") : value;
  }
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

function linkReports(since, until) {
  for (const format of ["html", "csv"]) {
    find(`#report-${format}`).href = `api/report?${queryOf({ since: iso(since), until: iso(until), format })}`;
  }
}

function choose(checked) {
  for (const box of document.querySelectorAll("#results input, #choose-page")) box.checked = checked;
  showChosen();
}

function showChosen() {
  find("#acknowledge-chosen").disabled = !rows.chosen.length;
}
