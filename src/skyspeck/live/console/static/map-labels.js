// Puts each of the map's labels where it hides the least: no drone, no trail and no other label.

import { element } from "./page.js";

const SIDES = [[0, 1], [0, -1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]];
const GAPS_PX = [4, 24, 48, 80, 120, 170];
const TRAIL_STEP_PX = 8;
// What a place costs, in pixels of distance from the label's own point.
const COST = { marker: 3000, label: 1500, trail: 150, moving: 30 };

export class Labels {
  #choices = new Map();

  constructor(map) {
    this.map = map;
    this.layer = L.layerGroup().addTo(map);
  }

  /** Each label is `{key, at, text, className, radius}`, the most urgent first. `trails` are lists of places. */
  draw(labels, trails) {
    const pixel = (place) => this.map.latLngToContainerPoint(place);
    const view = L.bounds([0, 0], this.map.getSize());
    const square = (point, radius) => L.bounds(point.subtract([radius, radius]), point.add([radius, radius]));
    const taken = [
      ...labels.map(({ at, radius }) => [square(pixel(at), radius), COST.marker]),
      ...trails.flatMap((trail) => dotted(trail.map(pixel), view)).map((point) => [square(point, 3), COST.trail]),
    ];
    const before = this.#choices;
    this.#choices = new Map();
    this.layer.clearLayers();
    for (const { key, at, text, className, radius } of labels.filter((label) => view.contains(pixel(label.at)))) {
      const node = element("span", text, `label ${className}`);
      L.marker(at, { icon: L.divIcon({ html: node, className: "", iconSize: [0, 0] }), interactive: false, keyboard: false }).addTo(this.layer);
      const [point, half] = [pixel(at), L.point(node.offsetWidth / 2, node.offsetHeight / 2)];
      const places = GAPS_PX.flatMap((gap) => SIDES.map((side) => [gap, side])).map(([gap, side], choice) => {
        const wanted = point.add(half.add([gap + radius, gap + radius]).scaleBy(L.point(side)));
        const centre = nearestIn(L.bounds(half, view.max.subtract(half)), wanted);
        const box = L.bounds(centre.subtract(half), centre.add(half));
        const hidden = taken.reduce((sum, [other, cost]) => sum + cost * box.overlaps(other), 0);
        const leader = nearestIn(box, point);
        return { choice, box, leader, cost: leader.distanceTo(point) + hidden + COST.moving * (choice !== before.get(key)) };
      });
      const { choice, box, leader } = places.reduce((best, each) => (each.cost < best.cost ? each : best));
      this.#choices.set(key, choice);
      taken.push([box, COST.label]);
      Object.assign(node.style, { left: `${box.min.x - point.x}px`, top: `${box.min.y - point.y}px` });
      L.polyline([at, this.map.containerPointToLatLng(leader)], { weight: 1, className: "leader", interactive: false }).addTo(this.layer).bringToBack();
    }
  }
}

const nearestIn = ({ min, max }, { x, y }) => L.point(Math.min(Math.max(x, min.x), max.x), Math.min(Math.max(y, min.y), max.y));

/** Points at short steps along what shows of a line. */
function dotted(points, view) {
  return points.slice(1).flatMap((end, place) => {
    const [from, to] = L.LineUtil.clipSegment(points[place], end, view) || [];
    const steps = from ? Math.ceil(from.distanceTo(to) / TRAIL_STEP_PX) : 0;
    return Array.from({ length: steps }, (_, n) => from.add(to.subtract(from).multiplyBy(n / steps)));
  });
}
