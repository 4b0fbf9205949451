// Times are the site's if its file names a time zone, and otherwise the browser's.

export const zone = { timeZone: undefined };
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const sensorName = (sensor) => ({ thermal: "Thermal", visible: "Colour" })[sensor] ?? "";
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

// Only release 0.2.0 stored incidents that were silenced as a swarm.
const SILENCES = { authorised: "Authorised", known_aircraft: "Known aircraft", locating: "May be authorised", snoozed: "Snoozed", swarm: "Part of a swarm" };
const formats = new Map();

function format(time, options, locale = undefined) {
  const key = JSON.stringify([options, locale, zone]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, { ...zone, ...options }));
  return formats.get(key).format(new Date(time));
}

/** A time with its zone, and with its day unless that is today. */
export function moment(time, { seconds = true, dated = false } = {}) {
  const [day, today] = [time, Date.now()].map((each) => localText(each).slice(0, 10));
  const year = dated || day.slice(0, 4) !== today.slice(0, 4) ? "numeric" : undefined;
  const date = dated || day !== today ? { year, month: "short", day: "numeric" } : {};
  const second = seconds ? "2-digit" : undefined;
  return format(time, { ...date, hour: "2-digit", minute: "2-digit", second, hourCycle: "h23", timeZoneName: "short" });
}

export const zoneId = () => new Intl.DateTimeFormat("en", zone).resolvedOptions().timeZone;
export const zoneName = (time) => format(time, { timeZoneName: "short" }, "en").split(" ").at(-1);
export const minute = (time) => moment(time, { seconds: false });

/** A time as a `datetime-local` field has it. Sweden writes dates in that order. */
export function localText(time) {
  return format(time, { dateStyle: "short", timeStyle: "short" }, "sv-SE").replace(" ", "T");
}

/** The reverse of `localText`. A second pass corrects the first across a change of the clocks. */
export function timeOf(text) {
  const wall = Date.parse(`${text}Z`);
  const corrected = (guess) => guess + wall - Date.parse(`${localText(guess)}Z`);
  return new Date(corrected(corrected(wall))).toISOString();
}

export function span(since, until) {
  const seconds = Math.max(new Date(until) - new Date(since), 0) / 1000;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function compass(azimuth) {
  const point = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"][Math.round(azimuth / 45) % 8];
  return `${Math.round(azimuth) % 360}° ${point}`;
}

export function bearing({ azimuth, elevation }) {
  return `${compass(azimuth)}, ${Math.abs(Math.round(elevation))}° ${elevation < 0 ? "down" : "up"}`;
}

/** A position's height above the lowest camera. */
export function height({ height: metres }) {
  if (metres == null) return "";
  return metres > -0.5 ? `${Math.abs(Math.round(metres))} m up` : `${Math.round(-metres)} m below the lowest camera`;
}

/** Where an incident is. A bearing means nothing without its camera. */
export function whereabouts({ position, place, bearings: [first] }) {
  if (position) return [place ? capitalised(place) : coordinates(position), height(position)].filter(Boolean).join(", ");
  return first ? `From ${first.camera}: ${bearing(first)}` : "";
}

export const hasArea = ({ radius, area }) => Boolean(radius || area.length);

export const coordinates = ({ latitude, longitude, error }) =>
  `${latitude.toFixed(5)}, ${longitude.toFixed(5)} ±${Math.ceil(error)} m`;

export function size(bytes) {
  return bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

/** What an incident, an alert or a track is taken for. */
export function finding({ label, certainty }) {
  return certainty ? `${capitalised(certainty)} drone` : `Withdrawn: ${label}`;
}

export function toneOf({ certainty, silenced }) {
  if (silenced) return "quiet";
  return { identified: "alarm", possible: "possible" }[certainty];
}

export function silence({ silenced, flight, may_be_flight }) {
  const name = { authorised: flight, locating: may_be_flight }[silenced];
  return name ? `${SILENCES[silenced]}: ${name}` : (SILENCES[silenced] ?? silenced);
}

export const by = (user) => (user ? ` by ${user}` : "");

export const isReduced = (camera) => camera.degraded.some(({ reason }) => reason === "poor_visibility");
