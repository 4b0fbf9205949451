// Rings, trails and captions over a picture. Places are shares of its width and height.

import { capitalised } from "./wording.js";

export const TRAIL_S = 3;
export const colours = {};
export const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const TOO_FAR = "too far to tell";
const isQuiet = ({ reason, isOther }) => isOther || reason === TOO_FAR;

export function colourOf(mark) {
  if (isQuiet(mark)) return themeColour("faint");
  return mark.certainty === "possible" ? themeColour("possible") : (colours[mark.label] ?? themeColour("faint"));
}

export function captionOf({ label, certainty, reason, isOther }) {
  if (isOther) return "Other";
  return certainty === "possible" ? "Possible drone" : capitalised(reason === TOO_FAR ? reason : label);
}

/** Each mark is `{track, label, certainty, reason, isOther, x, y, size, trail}`: its centre, width and past.
 * `isOther` is for what a clip shows beside its own alert's track.
 * Returns the boxes, in pixels, that the rings and captions take. */
export function drawMarks(canvas, marks) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `600 12px ${getComputedStyle(canvas).fontFamily}`;
  return marks.flatMap((mark) => {
    const [x, y, radius] = [mark.x * width, mark.y * height, mark.size * width * 0.6 + 9];
    pen.beginPath();
    for (const point of mark.trail) {
      // Up to the ring only: a line through it would hide a target of two pixels.
      const [trailX, trailY] = [point.x * width, point.y * height];
      if (Math.hypot(trailX - x, trailY - y) < radius) break;
      pen.lineTo(trailX, trailY);
    }
    stroke(pen, `${colourOf(mark)}aa`, 1.5);
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    stroke(pen, "#0008", 4);
    pen.setLineDash(mark.certainty === "possible" ? [5, 4] : []);
    stroke(pen, colourOf(mark), isQuiet(mark) ? 1 : 2);
    pen.setLineDash([]);
    const caption = drawCaption(pen, mark, x, y - radius > 26 ? y - radius - 23 : y + radius + 5, width);
    return [new DOMRect(x - radius, y - radius, 2 * radius, 2 * radius), caption];
  });
}

function stroke(pen, strokeStyle, lineWidth) {
  Object.assign(pen, { strokeStyle, lineWidth }).stroke();
}

function drawCaption(pen, mark, middle, top, pictureWidth) {
  const text = `${captionOf(mark)} ${mark.track}`;
  const width = pen.measureText(text).width + 12;
  const left = Math.max(2, Math.min(middle - width / 2, pictureWidth - width - 2));
  pen.beginPath();
  pen.roundRect(left, top, width, 18, 4);
  pen.fillStyle = isQuiet(mark) ? "#10131a99" : colourOf(mark);
  pen.fill();
  pen.fillStyle = isQuiet(mark) ? colourOf(mark) : "#10131a";
  pen.fillText(text, left + 6, top + 13);
  return new DOMRect(left, top, width, 18);
}
