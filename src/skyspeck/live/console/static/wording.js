export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const sensorName = (sensor) => ({ thermal: "Thermal", visible: "Colour" })[sensor] ?? "";

export function moment(time, dateStyle = undefined) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  dateStyle ??= isToday ? undefined : "medium";
  return date.toLocaleString([], { dateStyle, timeStyle: "medium" });
}

export function span(seconds) {
  return seconds < 90 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

export function compass(azimuth) {
  const point = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"][Math.round(azimuth / 45) % 8];
  return `${Math.round(azimuth) % 360}° ${point}`;
}

export function bearing({ azimuth, elevation }) {
  if (azimuth === null) return "";
  return `${compass(azimuth)}, ${Math.abs(Math.round(elevation))}° ${elevation < 0 ? "down" : "up"}`;
}

export function size(bytes) {
  return bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}
