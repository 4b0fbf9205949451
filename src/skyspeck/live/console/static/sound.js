// The alarm, which repeats until every incident is acknowledged.

import { find, setTone } from "./page.js";

const REPEAT_MS = 4000;
const NOTE_S = 0.2;
const PITCHES = { identified: [988, 740, 988, 740], possible: [660, 784], fault: [330, 262] };
const button = find("#sound");
// A browser keeps this suspended until the page has been touched.
const audio = new AudioContext();
let isOn = localStorage.sound !== "off";
let lastSounded = -Infinity;

const isAudible = () => isOn && audio.state === "running";

// This goes by what the button said when it was pressed, since the press itself may unblock the sound.
button.onpointerdown = button.onkeydown = () => (button.wasAudible = isAudible());
button.onclick = () => {
  isOn = !(button.wasAudible ?? isAudible());
  button.wasAudible = undefined;
  localStorage.sound = isOn ? "on" : "off";
  showState();
  if (isOn) play([880]);
};
for (const kind of ["click", "keyup"]) document.addEventListener(kind, () => audio.resume());
audio.onstatechange = showState;
showState();

/** Call it repeatedly for as long as the cause lasts. */
export function soundAlarm(kind) {
  if (performance.now() - lastSounded >= REPEAT_MS) soundOnce(kind);
}

export function soundOnce(kind, times = 1) {
  if (!isAudible()) return;
  lastSounded = performance.now();
  play(Array(times).fill(PITCHES[kind]).flat());
}

function showState() {
  button.setAttribute("aria-pressed", isAudible());
  setTone(button, !isAudible() && "warn");
  find("span", button).textContent = `Sound ${isAudible() ? "on" : isOn ? "blocked" : "off"}`;
  button.title = isOn && !isAudible() ? "The browser plays no sound until you press something here" : "";
}

function play(pitches) {
  pitches.forEach((frequency, place) => {
    const start = audio.currentTime + NOTE_S * place;
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" });
    const volume = new GainNode(audio, { gain: 0.5 });
    volume.gain.setTargetAtTime(0, start + 0.12, 0.02);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + NOTE_S);
  });
}
