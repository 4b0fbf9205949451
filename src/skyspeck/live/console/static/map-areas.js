// Named areas on the map, which an administrator can draw and erase.

import { themeColour } from "./marks.js";
import { act, element, fill, find } from "./page.js";
import { ask } from "./question.js";

const form = find("#areas form");
const outlineOf = (corners, more) => L.polygon(corners, { color: themeColour("faint"), weight: 1.5, fillOpacity: 0.08, interactive: false, ...more });

export class Areas {
  /** The areas' names, in the form that `Labels` takes. */
  labels = [];
  #key;

  constructor(map) {
    this.layer = L.layerGroup().addTo(map);
    this.draft = outlineOf([], { color: themeColour("text"), dashArray: "4 4" }).addTo(map);
    this.dots = L.layerGroup().addTo(map);
    this.map = map;
    map.on("click", ({ latlng }) => form.hidden || this.#setDraft([...this.#drafted, latlng.wrap()]));
    find("#areas .edit").onclick = () => this.#setEditing(true);
    find(".done", form).onclick = () => this.#setEditing(false);
    find(".undo", form).onclick = () => this.#setDraft(this.#drafted.slice(0, -1));
    form.onsubmit = async (event) => {
      event.preventDefault();
      const corners = this.#drafted.map(({ lat, lng }) => [lat, lng]);
      if (await act("areas", "POST", { name: form.elements.area.value, corners })) this.#setEditing(false);
    };
  }

  get isEditing() {
    return !form.hidden;
  }

  show(areas) {
    if (this.#key === (this.#key = JSON.stringify(areas))) return;
    this.layer.clearLayers();
    this.labels = areas.map(({ name, corners }) => {
      const at = outlineOf(corners, { className: "area" }).addTo(this.layer).getBounds().getCenter();
      return { key: `area ${name}`, at, text: name, className: "", radius: 0 };
    });
    const drawn = areas.filter((area) => !area.in_site_file).map((area) => area.name);
    fill(find(".drawn", form), drawn, (names) => names.map(eraser));
  }

  get #drafted() {
    return this.dots.getLayers().map((dot) => dot.getLatLng());
  }

  #setDraft(corners) {
    this.draft.setLatLngs(corners);
    this.dots.clearLayers();
    for (const corner of corners) L.circleMarker(corner, { color: themeColour("text"), radius: 3, interactive: false }).addTo(this.dots);
    find(".primary", form).disabled = corners.length < 3;
    find(".undo", form).disabled = !corners.length;
  }

  #setEditing(isOn) {
    form.hidden = !isOn;
    find("#areas .edit").hidden = isOn;
    form.reset();
    this.#setDraft([]);
    this.map.doubleClickZoom[isOn ? "disable" : "enable"]();
  }
}

function eraser(name) {
  const button = Object.assign(element("button", `Erase ${name}`, "small"), { type: "button" });
  button.onclick = () =>
    ask(`Erase ${name}?`, "Past incidents keep its name.", { Erase: () => act(`areas?name=${encodeURIComponent(name)}`, "DELETE") });
  return button;
}
