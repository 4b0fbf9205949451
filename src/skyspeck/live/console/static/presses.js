// One press does one thing. For a moment after it, a shield covers the spot, so that the second
// half of a double tap reaches neither the same button nor whatever has taken its place.

const CONTROLS = "button, a:not(.leaflet-bar a), select, label:has([type=checkbox]), .leaflet-interactive";
const SHIELD_MS = 600;
const LINGERING_MS = 5000;
const root = document.documentElement;
let shieldTimer, lingeringTimer, watcher;

/** On a slow link people press again, so what appears at the spot some seconds later is shielded too. */
export function shieldSpot({ clientX: x, clientY: y }) {
  const controlThere = () => document.elementsFromPoint(x, y).find((node) => node.matches(CONTROLS));
  let control = controlThere();
  root.style.setProperty("--pressed-x", `${x}px`);
  root.style.setProperty("--pressed-y", `${y}px`);
  raiseShield();
  watcher?.disconnect();
  watcher = new MutationObserver(() => {
    if (control !== (control = controlThere()) && control) raiseShield();
  });
  watcher.observe(document.body, { subtree: true, childList: true, attributes: true });
  clearTimeout(lingeringTimer);
  lingeringTimer = setTimeout(() => watcher.disconnect(), LINGERING_MS);
}

function raiseShield() {
  root.classList.add("shielded");
  clearTimeout(shieldTimer);
  shieldTimer = setTimeout(() => root.classList.remove("shielded"), SHIELD_MS);
}

// A click that came from the keyboard has no spot, and its `detail` is 0.
addEventListener("click", (event) => event.detail && event.target.closest(CONTROLS) && shieldSpot(event), true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), true);
