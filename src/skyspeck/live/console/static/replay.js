// A past incident, played again on the map.

import { find } from "./page.js";
import { moment } from "./wording.js";

const TICK_MS = 100;
const LONGEST_S = 30;
const COURSE_OVER_S = 2;
const part = (selector) => find(`#replay ${selector}`);
const seconds = (time) => Date.parse(time) / 1000;

export class Replay {
  /** Holds only the incident, as it was at the slider's moment. */
  shown = [];
  #timer = null;

  /** `draw` takes `shown`. */
  constructor(id, incident, draw) {
    const { trail, time, ended } = incident;
    Object.assign(this, { id, incident, draw, points: trail.map((point) => point.slice(1, 3)) });
    this.start = trail[0]?.[0] ?? seconds(time);
    this.length = Math.max((trail.at(-1)?.[0] ?? seconds(ended ?? time)) - this.start, 0);
    Object.assign(part("input"), { max: this.length, value: 0 });
    part("input").oninput = () => {
      this.stop();
      this.#show();
    };
    part(".play").onclick = () => (this.#timer ? this.stop() : this.#play());
    this.#play();
  }

  stop() {
    clearInterval(this.#timer);
    this.#timer = null;
    part(".play").textContent = "Play";
  }

  /** A long flight is played faster. */
  #play() {
    const slider = part("input");
    const isAtEnd = () => slider.valueAsNumber > this.length - 0.001;
    if (isAtEnd()) slider.value = 0;
    part(".play").textContent = "Pause";
    this.#timer = setInterval(() => {
      slider.valueAsNumber += (Math.max(this.length / LONGEST_S, 1) * TICK_MS) / 1000;
      if (isAtEnd()) this.stop();
      this.#show();
    }, TICK_MS);
  }

  #show() {
    const now = this.start + part("input").valueAsNumber + 0.001;
    const trail = this.incident.trail.filter(([time]) => time <= now);
    const [, latitude, longitude, , error] = trail.at(-1) ?? [];
    const position = trail.length ? { latitude, longitude, error, height: this.incident.heights[trail.length - 1], ...motionAtEnd(trail) } : null;
    // Of a bearing, only what the events said is known: the first, the last, and any update.
    const bearings = this.incident.alerts
      .map((alert) => [alert, ...alert.updates, alert.end].findLast((x) => x?.azimuth != null && seconds(x.time) <= now))
      .filter(Boolean)
      .map(({ camera, azimuth, elevation, camera_position }) => ({ camera, azimuth, elevation, position: camera_position }));
    part(".when").textContent = `Replay of ${moment(1000 * now)}`;
    this.draw((this.shown = [{ ...this.incident, trail, position, bearings, place: null }]));
  }
}

/** A stored trail has no course or speed, so they are taken from its last seconds. */
function motionAtEnd(trail) {
  const last = trail.at(-1);
  const first = trail.findLast(([time]) => time <= last[0] - COURSE_OVER_S);
  if (!first) return {};
  const [from, to] = [first, last].map((point) => L.latLng(point.slice(1, 3)));
  const east = (to.lng - from.lng) * Math.cos((to.lat * Math.PI) / 180);
  return { course: (Math.atan2(east, to.lat - from.lat) * 180) / Math.PI, speed: from.distanceTo(to) / (last[0] - first[0]) };
}
