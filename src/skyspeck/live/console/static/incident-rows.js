// A list of incidents that never moves under a pointer that is about to press.

import { act, element, fill, find, fromTemplate, go, setTone } from "./page.js";
import { finding, moment, silence, span, toneOf, whereabouts } from "./wording.js";

const AIMING_MS = 3000;
const SETTLING_MS = 700;

export class IncidentRows {
  /** The incidents that are on the screen, in order. */
  shown = [];
  #rows = new Map();
  #latest = [];
  #pointedAt = -Infinity;
  #settlingTimer;

  constructor(list) {
    this.list = list;
    list.onpointermove = list.onpointerdown = () => (this.#pointedAt = performance.now());
    list.onpointerleave = ({ pointerType }) => {
      if (pointerType === "mouse") this.#pointedAt = -Infinity;
    };
  }

  /** How many new incidents are held back. */
  get heldBack() {
    return this.#latest.filter(({ id }) => !this.#rows.has(id)).length;
  }

  /** The latest alarm on the screen. Whatever sounds after it must not be acknowledged unseen. */
  get seen() {
    return Math.max(0, ...this.shown.map(({ alarm }) => alarm));
  }

  get chosen() {
    return [...this.#rows].filter(([, row]) => find("input", row).checked).map(([id]) => id);
  }

  /** Rows are reused, so that pictures do not flicker and the focus stays where it is. */
  show(incidents = this.#latest, isAskedFor = false) {
    this.#latest = incidents;
    const isMoving = incidents.map(({ id }) => id).join() !== [...this.#rows.keys()].join();
    if (isMoving && (isAskedFor || performance.now() - this.#pointedAt > AIMING_MS)) {
      if (this.#rows.size && !isAskedFor) this.#settle();
      this.#arrange(incidents);
    }
    const news = new Map(incidents.map((incident) => [incident.id, incident]));
    for (const [id, row] of this.#rows) if (news.has(id)) updateRow(row, news.get(id));
    this.shown = incidents.filter(({ id }) => this.#rows.has(id));
  }

  #arrange(incidents) {
    const before = this.#rows;
    this.#rows = new Map(incidents.map(({ id }) => [id, before.get(id) ?? fromTemplate("incident-row")]));
    for (const [id, row] of before) if (!this.#rows.has(id)) row.remove();
    [...this.#rows.values()].forEach((row, place) => {
      if (this.list.children[place] !== row) this.list.insertBefore(row, this.list.children[place] ?? null);
    });
  }

  /** A finger gives no warning, so a press just after a move is not taken. */
  #settle() {
    this.list.classList.add("settling");
    clearTimeout(this.#settlingTimer);
    this.#settlingTimer = setTimeout(() => this.list.classList.remove("settling"), SETTLING_MS);
  }
}

function updateRow(row, incident) {
  const { id, time, ended, pictured, reason } = incident;
  const write = (selector, text) => fill(find(selector, row), [text], (same) => same);
  row.classList.toggle("waiting", incident.waiting);
  row.classList.toggle("past", Boolean(ended));
  setTone(row, toneOf(incident));
  const picture = find("img", row);
  picture.hidden = !pictured;
  if (pictured && !picture.src.includes(pictured)) picture.src = `api/alerts/${pictured}/close-up.jpg`;
  write("b", finding(incident));
  write(".cameras", incident.cameras.join(", "));
  write(".when", `${moment(time)} · ${ended ? span(time, ended) : "in view"}`);
  write(".where", whereabouts(incident));
  const pills = [
    [silence(incident), "quiet"],
    [incident.call_sign, "quiet"],
    [reason],
    [incident.gaps > 0 && "Back after a gap"],
    [incident.mark && `Marked ${incident.mark}`],
    [incident.held && "Held"],
  ];
  fill(find(".pills", row), pills.filter(([text]) => text), (all) =>
    all.map(([text, tone = ""]) => element("span", text, `pill ${tone}`)),
  );
  find(".open", row).onclick = () => go({ incident: id });
  find(".tick", row).disabled = Boolean(incident.acknowledged);
  find(".tick", row).onclick = () => act(`incidents/${id}/acknowledge?seen=${incident.alarm}`, "POST");
}
