// The frame of the page: which view is on show, and what is wrong with the device.

import { ask, go, place, repeat } from "./api.js";
import { showCounts } from "./counts.js";
import { byId, duration, onChoice, press, write } from "./elements.js";
import { showEvents } from "./events.js";
import { drawLive } from "./live.js";

const STATUS_EVERY_MS = 500;
const VIEWS = { live: async () => {}, events: showEvents, counts: showCounts };

let status = null;
let answeredAt = null;

function route() {
  if (!status) return;
  const hasCameras = status.cameras.length > 0;
  const wanted = Object.hasOwn(VIEWS, place().view) ? place().view : "live";
  const view = wanted === "live" && !hasCameras ? "events" : wanted;
  byId("tabs").firstElementChild.hidden = !hasCameras;
  byId("not-kept").hidden = status.keeps_history || view === "live";
  press(byId("tabs"), view);
  for (const name in VIEWS) byId(`${name}-view`).hidden = name !== view;
  VIEWS[view]();
}

async function updateStatus() {
  const isFirst = !status;
  try {
    status = await ask("status");
  } catch ({ message }) {
    const since = answeredAt ? ` The figures below are old: they are from ${answeredAt.toLocaleTimeString()}.` : "";
    return drawLink(message.includes("token") ? "Refused" : "No answer", message + since, true);
  }
  answeredAt = new Date();
  if (isFirst) route();
  const camera = status.cameras.find(({ name }) => name === place().camera) ?? status.cameras[0];
  const word = status.stalled ? "Stalled" : !camera ? "Reviewing" : camera.connected ? "Live" : "No camera";
  drawLink(word, problems(status).join(" "), ["Stalled", "No camera"].includes(word));
  write(byId("run"), camera ? `${status.backend} · up ${duration(status.uptime_s)}` : "");
  if (!byId("live-view").hidden) await drawLive(status, camera);
}

function problems({ stalled, cameras, lost, faults, notices }) {
  const found = stalled ? ["Classification has stalled. See the device's log."] : [];
  for (const { name, connected, fault, view_fault } of cameras) {
    if (!connected) found.push(`The camera “${name}” is not connected${fault ? `: ${fault}` : ""}. Trying again.`);
    if (view_fault) found.push(`The camera “${name}” gives no events for now: ${view_fault}.`);
  }
  for (const [store, fault] of Object.entries(faults)) found.push(`The ${store} is not being stored: ${fault}.`);
  for (const [output, count] of Object.entries(lost)) {
    if (count) found.push(`The ${output} output has lost ${count.toLocaleString()}.`);
  }
  return [...found, ...notices.map((notice) => `Note: ${notice}.`)];
}

function drawLink(word, alert, stale) {
  write(byId("link"), word);
  write(byId("alert"), alert);
  byId("link").dataset.tone = stale ? "bad" : "good";
  byId("alert").hidden = !alert;
  document.body.classList.toggle("stale", stale);
}

onChoice(byId("tabs"), (view) => go({ view }));
addEventListener("hashchange", route);
repeat(updateStatus, STATUS_EVERY_MS);
