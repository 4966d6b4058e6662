// The page asks for each update only when the last has arrived, so a slow link gets fewer.

import { byId, children, copyOf, duration, percent, write, writeLabel } from "./elements.js";
import { drawBars, drawHistory } from "./prior.js";

const STATUS_EVERY_MS = 500;
const HISTORY_EVERY_MS = 3000;
const PICTURE_EVERY_MS = 80;
const PATIENCE_MS = 8000; // a device that lost power refuses nothing: it just never answers
const CAPTION_S = 5; // how long a decision stays on the picture

const MEANINGS = {
  off: "Adaptation is off: the model decides alone.",
  "warming up": "It has seen too little to say much about this site yet.",
  adapting: "Decisions lean towards the classes that this site sees.",
  "backed off": "The picture seems worse than usual, so the prior counts for less.",
};

let camera = null; // the status of the one on show
let span = "10m";
let answeredAt = null;

function address(path, query = {}) {
  // Built without the page's own user and password, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  return url;
}

async function getJson(path, query) {
  const response = await fetch(address(path, query), { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

async function repeat(update, pauseMs) {
  for (;;) {
    if (!document.hidden) await update().catch(console.warn);
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}

async function updateStatus() {
  let status;
  try {
    status = await getJson("status");
  } catch {
    const since = answeredAt ? ` This is how things stood at ${answeredAt.toLocaleTimeString()}.` : "";
    return drawLink("No answer", `The device is not answering.${since} Trying again.`, true);
  }
  answeredAt = new Date();
  const chosen = new URLSearchParams(location.hash.slice(1)).get("camera");
  const before = camera?.name;
  camera = status.cameras.find(({ name }) => name === chosen) ?? status.cameras[0];
  if (camera.name !== before) {
    showPicture(false);
    await updateHistory();
  }
  drawRun(status);
  drawCameras(status.cameras);
  drawFigures(status.lost);
  drawDecision(camera.recent[0]);
  drawTracker(camera.tracker);
  drawBars(camera.prior);
  drawVisits(camera.recent);
}

async function updateHistory() {
  if (camera) drawHistory(await getJson("history", { camera: camera.name, span }));
}

async function updatePicture() {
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

function drawLink(word, alert, stale) {
  write(byId("link"), word);
  write(byId("alert"), alert);
  byId("link").dataset.tone = stale ? "bad" : "good";
  byId("alert").hidden = !alert;
  document.body.classList.toggle("stale", stale);
}

function drawRun({ backend, uptime_s, stalled, classes, cameras, lost }) {
  const alerts = cameras
    .filter(({ connected }) => !connected)
    .map(({ name }) => `The camera “${name}” is not connected. Trying again.`);
  for (const { name, view_fault } of cameras) {
    if (view_fault) alerts.push(`The camera “${name}” gives no events for now: ${view_fault}.`);
  }
  if (stalled) alerts.unshift("Classification has stalled. See the device's log.");
  const losses = Object.entries(lost).filter(([, count]) => count);
  alerts.push(...losses.map(([output, count]) => `The ${output} output has lost ${count.toLocaleString()}.`));
  const word = stalled ? "Stalled" : camera.connected ? "Live" : "No camera";
  drawLink(word, alerts.join(" "), word !== "Live");
  write(byId("run"), `${backend} · up ${duration(uptime_s)}`);
  write(byId("classes"), `top ${camera.prior.length} of ${classes.toLocaleString()}`);
}

function drawCameras(cameras) {
  byId("cameras").hidden = cameras.length < 2;
  children(byId("cameras"), cameras.length, () => document.createElement("button")).forEach((button, at) => {
    const { name, connected } = cameras[at];
    write(button, name);
    button.setAttribute("aria-pressed", name === camera.name);
    button.classList.toggle("absent", !connected);
    button.onclick = () => (location.hash = new URLSearchParams({ camera: name }));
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
  if (event.index === null) return `Rejected: the best guess, ${event.top[0].label}, reached only ${sure}.`;
  return `${sure} confident. ${wasChanged(event) ? "The prior changed this decision." : "Both agree."}`;
}

function drawDecision(event) {
  const label = event ? (event.label ?? "unsure") : "–";
  writeLabel(byId("raw"), event?.raw_label ?? "–");
  writeLabel(byId("adapted"), label);
  write(byId("verdict"), event ? verdict(event) : "Nothing has come by yet.");
  write(byId("decided"), event ? `${duration(event.age_s)} ago` : "");
  write(byId("caption"), event ? `${label} · ${percent(event.confidence)}` : "");
  byId("caption").hidden = !event || event.age_s > CAPTION_S;
  byId("outcome").classList.toggle("changed", Boolean(event && wasChanged(event)));
}

function drawTracker({ state, memory, trust }) {
  const rests = state === "off" ? "" : ` It rests on about ${Math.round(memory).toLocaleString()} decisions.`;
  write(byId("state"), state);
  byId("state").dataset.tone = { adapting: "good", "backed off": "wary" }[state] ?? "";
  write(byId("meaning"), MEANINGS[state] + rests);
  write(byId("trust"), percent(trust));
  byId("trust-bar").style.width = `${100 * trust}%`;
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
  writeLabel(item.querySelector(".label"), event.label ?? "unsure");
  const same = event.index === event.raw_index;
  writeLabel(item.querySelector(".raw"), same ? percent(event.confidence) : `raw: ${event.raw_label}`);
  return item;
}

for (const button of byId("spans").children) {
  button.onclick = () => {
    span = button.value;
    for (const other of byId("spans").children) other.setAttribute("aria-pressed", other === button);
    updateHistory().catch(console.warn);
  };
}
repeat(updateStatus, STATUS_EVERY_MS);
repeat(updateHistory, HISTORY_EVERY_MS);
repeat(updatePicture, PICTURE_EVERY_MS);
