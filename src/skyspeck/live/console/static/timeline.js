// When incidents began, and when Skyspeck was down. Pressing a bar narrows the search to it.

import { element, fill, find, setTone } from "./page.js";
import { counted, minute, span, toneOf } from "./wording.js";

const MOST_BARS = 100;
const STEPS_S = [10, 60, 300, 600, 900, 1800, 3600, 10800, 21600, 43200, 86400];
const CERTAINTIES = ["identified", "possible", "withdrawn"];
const TICKS = 5;
const part = (selector) => find(`#timeline ${selector}`);
const iso = (time) => new Date(time).toISOString();

/** Times are in milliseconds. `ask` fetches the counts, and `narrow` takes a `since` and `until`. */
export async function drawTimeline(since, until, ask, narrow) {
  find("#timeline").hidden = !(since < until);
  if (!(since < until)) return;
  const least = (until - since) / 1000 / MOST_BARS;
  const step = STEPS_S.find((seconds) => seconds >= least) ?? 86400 * Math.ceil(least / 86400);
  const { steps, down } = await ask({ since: iso(since), until: iso(until), step });
  const total = (counts) => CERTAINTIES.reduce((sum, certainty) => sum + (counts[certainty] ?? 0), 0);
  const most = Math.max(...steps.map(total), 3);

  const placed = (node, from, to, title) => {
    const [left, right] = [from, to].map((time) => (100 * (Math.min(Math.max(time, since), until) - since)) / (until - since));
    Object.assign(node.style, { left: `${left}%`, width: `${right - left}%` });
    return Object.assign(node, { title, ariaLabel: title });
  };
  const bar = (counts) => {
    const from = Date.parse(counts.time);
    const to = Math.min(from + 1000 * step, until);
    const button = placed(element("button"), from, to, `${minute(from)}: ${counted(total(counts), "incident")}`);
    button.onclick = () => narrow({ since: iso(from), until: iso(to) });
    for (const certainty of CERTAINTIES.filter((each) => counts[each])) {
      const share = button.appendChild(element("i"));
      share.style.height = `${(100 * counts[certainty]) / most}%`;
      setTone(share, toneOf({ certainty }));
    }
    return button;
  };
  const outage = (x) => `${span(x.since, x.until)} from ${minute(x.since)}`;
  const hatching = (x) => placed(element("i", "", "down"), Date.parse(x.since), Date.parse(x.until), `Down for ${outage(x)}`);

  fill(part(".steps"), [since, until, steps, down], () => [...down.map(hatching), ...steps.map(bar)]);
  const ticks = Array.from({ length: TICKS }, (_, place) => minute(since + ((until - since) * place) / (TICKS - 1)));
  fill(part(".axis"), ticks, () => ticks.map((text) => element("span", text)));
  const earlier = down.length > 3 ? `, and ${counted(down.length - 3, "earlier time")}` : "";
  part("figcaption").textContent = down.length ? `Skyspeck was down for ${down.slice(-3).map(outage).join("; ")}${earlier}.` : "";
}
