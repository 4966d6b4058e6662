// The frame of the page: which view is on show, and what is wrong with the device.

import { LIVE_PATIENCE_MS, ask, read, usePolling } from "./api.js";
import { Classes } from "./classes.js";
import { Choice, Question, html } from "./controls.js";
import { Counts } from "./counts.js";
import { Events } from "./events.js";
import { Live } from "./live.js";
import { assignNumbers } from "./numbers.js";
import { go, readAddress } from "./place.js";
import { start, state, update } from "./store.js";
import { render } from "./vendor/preact.js";
import { duration } from "./words.js";

const STATUS_EVERY_MS = 500;
const CLOCK_EVERY_MS = 1000;
const LIVE_WITHIN_MS = 4000; // An older picture or status is not called live.
const VIEWS = { live: ["Live", Live], events: ["Events", Events], counts: ["Counts", Counts], classes: ["Classes", Classes] };

function App() {
  usePolling(readStatus, [], STATUS_EVERY_MS);
  usePolling(readNames, []);
  const { status, place } = state;
  const views = Object.keys(VIEWS).filter((name) => name !== "live" || status?.cameras.length);
  const view = views.includes(place.view) ? place.view : views[0];
  const camera = status?.cameras.find(({ name }) => name === place.camera) ?? status?.cameras[0];
  const [word, tone] = condition(camera, view === "live");
  const found = problems().join(" ");
  const alert = html`<p id="alert" class="alert" role="alert" hidden=${!found}>${found}</p>`;
  return html`
    <header inert=${view === "events" && Boolean(place.event)}>
      <h1>edge</h1>
      ${status && html`<${Choice} id="tabs" name="Views" options=${views.map((name) => [name, VIEWS[name][0]])}
        chosen=${view} choose=${(name) => go({ view: name })} />`}
      <p id="run" class="quiet">${camera && `${status.backend} · up ${duration(status.uptime_s)}`}</p>
      <p id="link" class="pill" data-tone=${tone}>${word}</p>
    </header>
    ${view !== "live" && alert}
    ${status && html`<${VIEWS[view][1]} camera=${camera} tone=${tone} alert=${alert} />`}
    ${state.question && html`<${Question} />`}`;
}

async function readStatus() {
  try {
    const status = await ask("status", {}, { patienceMs: LIVE_PATIENCE_MS });
    update({ status, statusAt: Date.now(), statusFault: null });
  } catch (statusFault) {
    update({ statusFault });
  }
}

async function readNames() {
  const names = await read("names");
  assignNumbers(names);
  update({ names });
}

/** A word for the state of the device, and its tone. */
function condition(camera, showsPicture) {
  const { status, statusAt, statusFault, picture } = state;
  const isRecent = (at) => Date.now() - at < LIVE_WITHIN_MS;
  if (statusFault) return [statusFault.status === 401 ? "Refused" : "No answer", "bad"];
  if (!isRecent(statusAt)) return ["Connecting"];
  if (status.stalled) return ["Stalled", "bad"];
  if (!camera) return ["Reviewing", "good"];
  if (!camera.connected) return ["No camera", "bad"];
  const isTaken = camera.picture_age_s !== null && isRecent(statusAt - 1000 * camera.picture_age_s);
  const hasArrived = picture?.camera === camera.name && isRecent(picture.at);
  return isTaken && (hasArrived || !showsPicture) ? ["Live", "good"] : ["No new picture", "wary"];
}

function problems() {
  const { status, statusAt, statusFault } = state;
  if (statusFault) {
    const age = `The figures on show are old: they are from ${new Date(statusAt).toLocaleTimeString()}.`;
    return status ? [statusFault.message, age] : [statusFault.message];
  }
  if (!status) return [];
  const found = status.stalled ? ["Classification has stalled. See the device's log."] : [];
  for (const { name, connected, fault, view_fault } of status.cameras) {
    if (!connected) found.push(`The camera “${name}” is not connected${fault ? `: ${fault}` : ""}. Trying again.`);
    if (view_fault) found.push(`The camera “${name}” gives no events for now: ${view_fault}.`);
  }
  for (const [store, fault] of Object.entries(status.faults)) found.push(`The ${store} is not being stored: ${fault}.`);
  for (const [output, count] of Object.entries(status.lost)) {
    if (count) found.push(`The ${output} output has lost ${count.toLocaleString()}.`);
  }
  return [...found, ...status.notices.map((notice) => `Note: ${notice}.`)];
}

start(() => render(html`<${App} />`, document.getElementById("app")));
readAddress();
setInterval(update, CLOCK_EVERY_MS); // What was live must stop saying so even if nothing arrives.
