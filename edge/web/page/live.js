// The Live view: one camera's picture, its latest events, and what the device has learnt of it.

import { PATIENCE_MS, address, ask, go, repeat } from "./api.js";
import { showAreas } from "./areas.js";
import { byId, children, copyOf, counted, drawBars, duration, make, onChoice, percent, press, write } from "./elements.js";
import { drawHistory, drawPrior } from "./prior.js";

const CHARTS_EVERY_MS = 3000;
const PICTURE_EVERY_MS = 80;
const CAPTION_S = 5; // how long a decision stays on the picture
const ENOUGH_DECISIONS = 30; // before these, the estimate is mostly the flat one that it started from
const TODAY_CLASSES = 6;
const MEANINGS = {
  off: "Adaptation is off, so each picture is decided by itself.",
  "warming up": "Not enough seen yet. The device is still learning how common each class is here.",
  adapting: "The device estimates how common each class is here, and close calls go to the commoner one.",
  "backed off": "The picture seems worse than usual, so this estimate counts for less.",
};

let camera = null; // the status of the one on show
let span = "10m";

export async function drawLive(status, shown) {
  const before = camera?.name;
  camera = shown;
  if (camera.name !== before) {
    showPicture(false);
    await Promise.allSettled([updateCharts(), showAreas(camera.name, status.keeps_history)]);
  }
  drawCameras(status.cameras);
  drawFigures(status.lost);
  drawDecision(camera.recent[0]);
  drawTracker(camera.tracker);
  drawPrior(camera.prior);
  drawVisits(camera.recent);
}

async function updateCharts() {
  if (!camera || byId("live-view").hidden) return;
  drawHistory(await ask("history", { camera: camera.name, span }));
  const { labels } = await ask("counts", { camera: camera.name, since: "today" });
  const row = ({ label, count }) => ({ label: label ?? "no label", size: count, figure: count.toLocaleString() });
  drawBars(byId("today-bars"), labels.slice(0, TODAY_CLASSES).map(row));
  write(byId("today-total"), counted(labels.reduce((sum, { count }) => sum + count, 0), "event"));
}

async function updatePicture() {
  if (byId("live-view").hidden) return;
  if (!camera?.frames || (document.body.classList.contains("stale") && !byId("screen").hidden)) return;
  const [{ name }, picture] = [camera, byId("picture")];
  await new Promise((done, fail) => {
    Object.assign(picture, { onload: done, onerror: fail });
    picture.src = address("picture.jpg", { camera: name, boxes: 1, at: Date.now() });
    setTimeout(fail, PATIENCE_MS);
  });
  byId("screen").style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
  showPicture(name === camera.name);
}

function showPicture(shown) {
  byId("screen").hidden = !shown;
  byId("no-picture").hidden = shown;
}

function drawCameras(cameras) {
  byId("cameras").hidden = cameras.length < 2;
  children(byId("cameras"), cameras.length, () => make("button")).forEach((button, at) => {
    const { name, connected } = cameras[at];
    write(button, name);
    button.setAttribute("aria-pressed", name === camera.name);
    button.classList.toggle("absent", !connected);
    button.onclick = () => go({ camera: name });
  });
  const [left, top, right, bottom] = camera.region;
  byId("region").style.inset = [top, 1 - right, 1 - bottom, left].map((part) => `${100 * part}%`).join(" ");
  byId("region").hidden = right - left === 1 && bottom - top === 1;
}

function drawFigures(lost) {
  write(byId("rate"), camera.frames_per_s.toFixed(1));
  for (const count of ["dropped", "events", "changed", "rejected"]) {
    write(byId(count), camera[count].toLocaleString());
  }
  write(byId("lost"), Object.values(lost).reduce((sum, count) => sum + count, 0).toLocaleString());
}

const wasChanged = (event) => event.index !== null && event.index !== event.raw_index;

function verdict(event) {
  const sure = percent(event.confidence);
  if (event.reason === "unknown") return "It is unlike anything that the device knows. Name it under Events.";
  if (event.index === null) return `The best guess, ${event.top[0].label}, was only ${sure} sure.`;
  return `${sure} sure. ${wasChanged(event) ? "Knowing this site changed the decision." : "Both agree."}`;
}

function drawDecision(event) {
  const label = event ? (event.label ?? event.reason) : "–";
  write(byId("raw"), event?.raw_label ?? "–");
  write(byId("adapted"), label);
  write(byId("verdict"), event ? verdict(event) : "Nothing has come by yet.");
  write(byId("decided"), event ? `${duration(event.age_s)} ago` : "");
  write(byId("caption"), event ? `${label} · ${percent(event.confidence)}` : "");
  byId("caption").hidden = !event || event.age_s > CAPTION_S;
  byId("outcome").classList.toggle("changed", Boolean(event && wasChanged(event)));
}

function drawTracker({ state, memory, trust, decisions }) {
  const shown = state !== "off" && decisions < ENOUGH_DECISIONS ? "warming up" : state;
  const isKnown = shown === "adapting" || shown === "backed off";
  const rests = isKnown ? ` It rests on about the last ${counted(Math.round(memory), "event")}.` : "";
  write(byId("state"), shown);
  byId("state").dataset.tone = { adapting: "good", "backed off": "wary" }[shown] ?? "";
  write(byId("meaning"), MEANINGS[shown] + rests);
  write(byId("trust"), percent(trust));
  byId("estimate").hidden = !isKnown;
}

function drawVisits(events) {
  const list = byId("visits");
  const drawn = new Map([...list.children].map((item) => [item.dataset.id, item]));
  const items = events.map((event) => drawn.get(event.id) ?? newVisit(event));
  items.forEach((item, at) => write(item.querySelector(".age"), `${duration(events[at].age_s)} ago`));
  if (items[0] !== list.firstElementChild) list.replaceChildren(...items);
}

function newVisit(event) {
  const item = copyOf("visit");
  item.dataset.id = event.id;
  item.classList.toggle("changed", wasChanged(event));
  item.querySelector("img").src = address("thumbnail.jpg", { camera: event.camera, id: event.id });
  write(item.querySelector(".label"), event.label ?? event.reason);
  write(item.querySelector(".raw"), wasChanged(event) ? `not ${event.raw_label}` : event.label ? percent(event.confidence) : "");
  return item;
}

onChoice(byId("spans"), (chosen) => {
  press(byId("spans"), (span = chosen));
  updateCharts().catch(console.warn);
});
repeat(updateCharts, CHARTS_EVERY_MS);
repeat(updatePicture, PICTURE_EVERY_MS);
