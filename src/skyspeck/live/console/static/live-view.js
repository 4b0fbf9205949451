// One camera's picture with its tracks, insets and zones.

import { TRAIL_S, captionOf, colourOf, drawMarks } from "./marks.js";
import { STALE_MS, api, element, find, fromTemplate, pause, setTone } from "./page.js";
import { capitalised, compass } from "./wording.js";

const FRAME_MS = 125;
const CORNERS = ["bottom right", "bottom left", "top right", "top left"];

export class LiveView {
  node = fromTemplate("live-view");
  isRetired = false;
  #camera;
  #trails = new Map();
  #corner = CORNERS[0];
  #isOnScreen = false;
  #shownTime = null;
  #staleTimer;

  constructor(camera) {
    this.update(camera);
    new IntersectionObserver((entries) => {
      this.#isOnScreen = entries.at(-1).isIntersecting;
    }).observe(this.node);
    this.#markFresh();
    this.#play();
  }

  update(camera) {
    this.#camera = camera;
    const curtain = find(".curtain", this.node);
    const isOnline = camera.state === "online";
    const why = (!isOnline && camera.problem) || camera.degraded.map(({ meaning }) => meaning).join("; ");
    curtain.hidden = isOnline && !camera.blind;
    curtain.classList.toggle("sheer", isOnline);
    setTone(curtain, (camera.state === "offline" || camera.blind) && "warn");
    find("b", curtain).textContent = isOnline ? "Cannot see" : capitalised(camera.state);
    find("span", curtain).textContent = why && capitalised(why);
    if (camera.picture_wh) {
      this.node.style.setProperty("--aspect", camera.picture_wh[0] / camera.picture_wh[1]);
    }
  }

  /** Each shape is `[className, corners]`. */
  drawZones(shapes) {
    const svg = find(".zones", this.node);
    svg.replaceChildren(
      ...shapes.map(([className, corners]) => {
        const path = document.createElementNS(svg.namespaceURI, "path");
        path.setAttribute("class", className);
        path.setAttribute("d", `M${corners.join(" ")}z`);
        return path;
      }),
    );
  }

  /** Asks for a picture only when the last has been shown, so a slow link never falls behind. */
  async #play() {
    while (!this.isRetired) {
      const nextFrame = pause(FRAME_MS);
      const isCovered = find("dialog[open]")?.contains(this.node) === false;
      if (this.#camera.state === "online" && this.#isOnScreen && !isCovered && !document.hidden) {
        await api(`cameras/${this.#camera.id}/view`)
          .then((view) => this.#show(view))
          .catch(() => pause(1000)); // If it lasts, the picture is marked as stale.
      }
      await nextFrame;
    }
  }

  async #show(view) {
    const picture = await decoded(view.picture);
    const insets = await Promise.all(view.tracks.filter((track) => track.close_up).map(inset));
    const canvas = find(".picture", this.node);
    Object.assign(canvas, { width: picture.width, height: picture.height });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    const marks = view.tracks.map((track) => this.#mark(track, view.time));
    this.#trails = new Map(marks.map((mark) => [mark.track, mark.trail]));
    const drawn = drawMarks(find(".marks", this.node), marks);
    this.#placeInsets(insets, drawn);
    if (view.time !== this.#shownTime) this.#markFresh();
    this.#shownTime = view.time;
  }

  /** Keeps the insets in a corner where they cover no ring or caption. If there is none, it shows fewer. */
  #placeInsets(insets, drawn) {
    const strip = find(".insets", this.node);
    const covers = ({ offsetLeft: x, offsetTop: y, offsetWidth: width, offsetHeight: height }) =>
      drawn.some(({ left, top, right, bottom }) => left < x + width && x < right && top < y + height && y < bottom);
    for (let count = insets.length; count > 0; count--) {
      strip.replaceChildren(...insets.slice(0, count));
      for (const corner of new Set([this.#corner, ...CORNERS])) {
        strip.dataset.corner = this.#corner = corner;
        if (![...strip.children].some(covers)) return;
      }
    }
    strip.replaceChildren();
  }

  /** Whatever keeps the next picture away, the old one must not pass for live. */
  #markFresh() {
    const notice = find(".stale", this.node);
    notice.hidden = true;
    clearTimeout(this.#staleTimer);
    this.#staleTimer = setTimeout(() => (notice.hidden = false), STALE_MS);
  }

  #mark({ track, label, certainty, reason, box, picture_wh: [width, height] }, time) {
    const point = { time, x: (box.x + box.w / 2) / width, y: (box.y + box.h / 2) / height };
    const past = this.#trails.get(track) ?? [];
    const trail = [...past.filter((old) => Math.abs(time - old.time) < TRAIL_S), point];
    return { track, label, certainty, reason, ...point, size: Math.max(box.w, box.h) / width, trail };
  }
}

async function decoded(src) {
  const image = Object.assign(new Image(), { src, alt: "" });
  await image.decode();
  return image;
}

async function inset({ close_up, azimuth, ...track }) {
  const figure = element("figure");
  figure.style.setProperty("--colour", colourOf(track));
  const caption = azimuth === null ? captionOf(track) : compass(azimuth);
  figure.append(await decoded(close_up), element("figcaption", caption));
  return figure;
}
