// The alarm, which repeats until every alert is acknowledged.

import { find, setTone } from "./page.js";

const REPEAT_MS = 4000;
const button = find("#sound");
let isOn = localStorage.sound === "on";
let audio = null;
let lastSounded = -Infinity;

button.onclick = () => {
  isOn = !(isOn && audio);
  localStorage.sound = isOn ? "on" : "off";
  wake();
  if (isOn) play([880]);
};
// A browser stays silent until the page has been touched.
document.addEventListener("click", wake);
showState();

export function soundAlarm(pitches) {
  if (!isOn || !audio || performance.now() - lastSounded < REPEAT_MS) return;
  lastSounded = performance.now();
  play(pitches);
}

function wake() {
  if (isOn) audio ??= new AudioContext();
  audio?.resume();
  showState();
}

function showState() {
  const isWaiting = isOn && !audio;
  button.setAttribute("aria-pressed", isOn && !isWaiting);
  setTone(button, isWaiting && "warn");
  find("span", button).textContent = isWaiting ? "Tap for sound" : `Sound ${isOn ? "on" : "off"}`;
}

function play(pitches) {
  pitches.forEach((frequency, place) => {
    const start = audio.currentTime + 0.2 * place;
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" });
    const volume = new GainNode(audio, { gain: 0.5 });
    volume.gain.setTargetAtTime(0, start + 0.12, 0.02);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.2);
  });
}
