// Drawing ignore zones on a camera's live picture.

import { api, find, setTone } from "./page.js";
import { shieldSpot } from "./presses.js";

const REACH_PX = 16;
const LEAST_AREA = 1e-5;
const dialog = find("#camera-dialog");
const part = (selector) => find(selector, dialog);

/** Borrows the camera's view, and resolves when the dialog has closed. */
export function editZones(camera, view) {
  const editor = new ZoneEditor(camera, view);
  part("h2").textContent = camera.name;
  part(".holder").append(view.node);
  part(".holder").onpointerdown = (event) => editor.press(event);
  part(".holder").onpointermove = (event) => editor.drag(event);
  part(".undo").onclick = () => editor.undo();
  part(".finish").onclick = () => editor.closeShape();
  part(".remove").onclick = () => editor.removeChosen();
  part(".save").onclick = () => editor.save();
  part(".discard").onclick = () => dialog.close();
  part(".close").onclick = () => editor.mayLeave() && dialog.close();
  dialog.oncancel = (event) => editor.mayLeave() || event.preventDefault();
  window.onbeforeunload = (event) => {
    if (dialog.open && editor.isChanged) event.preventDefault();
  };
  dialog.showModal();
  editor.draw();
  return new Promise((resolve) => (dialog.onclose = resolve));
}

class ZoneEditor {
  draft = [];
  chosen = null;
  heldCorner = null;

  constructor(camera, view) {
    Object.assign(this, { camera, view, saved: camera.drawn_zones, zones: structuredClone(camera.drawn_zones) });
  }

  get isChanged() {
    return this.draft.length > 0 || !isSame(this.zones, this.saved);
  }

  mayLeave() {
    if (!this.isChanged) return true;
    this.draw("Your changes are not saved. Save them, or discard them?");
    part(".discard").hidden = false;
    return false;
  }

  press(event) {
    const point = this.#pointOf(event);
    const under = this.zones.findLast((zone) => contains(zone, point)) ?? this.zones.findLast((zone) => this.#isOnEdge(zone, point));
    this.heldCorner = (this.chosen ?? this.draft.slice(-1)).find((corner) => this.#isNear(corner, point));
    if (this.heldCorner) return;
    if (this.draft.length >= 3 && this.#isNear(this.draft[0], point)) {
      shieldSpot(event);
      return this.closeShape();
    }
    if (!this.draft.length && (under || this.chosen)) this.chosen = under;
    else this.draft.push((this.heldCorner = point));
    this.draw();
  }

  drag(event) {
    if (!(this.heldCorner && event.buttons)) return;
    Object.assign(this.heldCorner, this.#pointOf(event));
    this.draw();
  }

  undo() {
    this.draft.pop();
    this.draw();
  }

  closeShape() {
    if (hasArea(this.draft)) this.zones.push(this.draft.splice(0));
    this.draw(this.draft.length ? "This zone needs three corners that are not in a line. Add more, or undo them." : "");
  }

  removeChosen() {
    this.zones = this.zones.filter((zone) => zone !== this.chosen);
    this.chosen = null;
    this.draw();
  }

  async save() {
    this.closeShape();
    if (this.draft.length) return;
    try {
      await api(`cameras/${this.camera.id}/zones`, "PUT", { zones: this.zones, replaces: this.saved });
      dialog.close();
    } catch (error) {
      const cameras = error.status === 409 ? await api("cameras").catch(() => []) : [];
      const theirs = cameras.find(({ id }) => id === this.camera.id)?.drawn_zones;
      if (theirs) this.#takeIn(theirs);
      else this.draw(`Not saved: ${error.message}`);
    }
  }

  /** Keeps what either side has added, and drops what either has deleted. */
  #takeIn(theirs) {
    const among = (zones) => (zone) => zones.some((other) => isSame(zone, other));
    const [wasSaved, isMine, isTheirs] = [this.saved, this.zones, theirs].map(among);
    const kept = theirs.filter((zone) => isMine(zone) || !wasSaved(zone));
    const added = this.zones.filter((zone) => !wasSaved(zone) && !isTheirs(zone));
    Object.assign(this, { saved: theirs, zones: structuredClone([...kept, ...added]), chosen: null });
    this.draw("Someone else changed the zones meanwhile. Their changes and yours are shown: save again.");
  }

  draw(warning = "") {
    const { draft, chosen } = this;
    this.view.drawZones([
      ...this.camera.site_zones.map((zone) => ["site", zone]),
      ...this.zones.map((zone) => [zone === chosen ? "chosen" : "drawn", zone]),
      ...(draft.length ? [["chosen", draft]] : []),
      ...(chosen ?? draft).map((corner) => ["corner", [corner]]),
    ]);
    part(".undo").hidden = !draft.length;
    part(".finish").hidden = draft.length < 3;
    part(".remove").hidden = !chosen;
    part(".discard").hidden = true;
    part(".hint").textContent = warning || this.#hint();
    setTone(part(".hint"), warning && "warn");
  }

  #hint() {
    if (this.chosen) return "Drag a corner to move it.";
    if (this.draft.length) return "Tap each corner in turn, then the first one again.";
    const fixed = this.camera.site_zones.length ? " Dashed zones are set in the site file." : "";
    return `Tap the picture to start a zone, or tap a zone to change it.${fixed}`;
  }

  /** A tap beside the picture lands on its edge. */
  #pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.view.node.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return shares.map((share) => Number(Math.min(Math.max(share, 0), 1).toFixed(4)));
  }

  /** A press on its edge chooses a zone that is too thin to press inside. */
  #isOnEdge(zone, point) {
    const inPixels = ([x, y]) => L.point(x * this.view.node.clientWidth, y * this.view.node.clientHeight);
    const distance = (corner, place) => L.LineUtil.pointToSegmentDistance(...[point, corner, zone.at(place - 1)].map(inPixels));
    return Math.min(...zone.map(distance)) < REACH_PX / 2;
  }

  #isNear([x0, y0], [x1, y1]) {
    const { clientWidth, clientHeight } = this.view.node;
    return Math.hypot((x1 - x0) * clientWidth, (y1 - y0) * clientHeight) < REACH_PX;
  }
}

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Whether any corner lies off the line through the first and another. */
function hasArea(zone) {
  const sides = zone.map(([x, y]) => [x - zone[0][0], y - zone[0][1]]);
  return sides.some(([x0, y0]) => sides.some(([x1, y1]) => x0 * y1 - x1 * y0 > 2 * LEAST_AREA));
}

/** The point is inside if an odd number of edges lie to its right. */
function contains(zone, [x, y]) {
  const crossed = zone.filter(([x0, y0], place) => {
    const [x1, y1] = zone.at(place - 1);
    return y0 > y !== y1 > y && x < x0 + ((x1 - x0) * (y - y0)) / (y1 - y0);
  });
  return crossed.length % 2 === 1;
}
