// What every part of the page uses. Text from the server is only ever set as `textContent`.

import { minute, moment } from "./wording.js";

export const STALE_MS = 5000;
const TOAST_MS = 8000;
const TONES = ["good", "warn", "possible", "alarm", "quiet"];
let toastTimer;

export const find = (selector, within = document) => within.querySelector(selector);
export const fromTemplate = (id) => find(`#${id}`).content.firstElementChild.cloneNode(true);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, textContent = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

export function setTone(node, tone) {
  for (const name of TONES) node.classList.toggle(name, name === tone);
}

/** Builds a node's children anew only if `data` has changed, so focus and selection survive. */
export function fill(node, data, childrenOf) {
  const key = JSON.stringify(data);
  if (node.filledFrom === key) return;
  node.filledFrom = key;
  node.replaceChildren(...childrenOf(data));
}

export function logLine(time, text) {
  const line = element("li");
  const local = text.replace(/\d{4}-\d\d-\d\dT[\d:.]{12}Z/g, (utc) => (Date.parse(utc) ? minute(utc) : utc));
  line.append(element("span", moment(time), "faint"), element("span", local));
  return line;
}

/** The status is null if there was no answer, or only a proxy's. */
const failure = (message = "Skyspeck does not answer", status = null) => Object.assign(new Error(message), { status });

export async function request(path, options) {
  const reply = await fetch(`api/${path}`, options).catch(() => null);
  if (reply?.ok) return reply;
  const detail = await reply?.json().then((body) => body.detail, () => null);
  throw detail ? failure(inPlainWords(detail), reply.status) : failure();
}

/** The API names a field by its path, as in `body.end`. A person knows it by its label. */
function inPlainWords(detail) {
  const [, key, fault] = detail.match(/^(?:body|query)\.?(\w*)[\w.]*: (?:Value error, )?(.*)/s) ?? [];
  const label = key && find(`main [name="${key}"]`)?.labels[0].firstChild.textContent.split("(")[0].trim();
  return label ? `${label}: ${fault}` : (fault ?? detail);
}

export async function api(path, method = "GET", body = undefined, headers = {}) {
  const reply = await request(path, {
    method,
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(method === "GET" ? 10000 : 120000),
  });
  if (reply.status === 204) return null;
  return reply.json().catch(() => Promise.reject(failure()));
}

/** For what a person asked for: a failure is shown. Resolves to whether it worked. */
export async function act(...asked) {
  try {
    await api(...asked);
    return true;
  } catch (error) {
    toast(`Not saved: ${error.message}`);
    return false;
  }
}

export function toast(text) {
  const node = find("#toast");
  node.textContent = text;
  node.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.togglePopover(false), TOAST_MS);
}

/** What is shown lives in the address, as in `#view=history&camera=north&incident=ID`. */
export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** An empty value takes its key out. */
export function go(changes) {
  const kept = Object.entries({ ...address(), ...changes }).filter(([, value]) => value);
  location.hash = new URLSearchParams(kept);
}
