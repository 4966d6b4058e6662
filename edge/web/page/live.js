// The Live view: one camera's picture, its latest events, and what the device has learnt of it.

import { address, eventPath, useAnswer } from "./api.js";
import { Bars, Choice, Link, html } from "./controls.js";
import { Picture } from "./picture.js";
import { NO_FILTER, go, withLabel } from "./place.js";
import { Prior } from "./prior.js";
import { state } from "./store.js";
import { DAY_MS, counted, duration, later, nameOf, percent, provenance, sum, toMinute } from "./words.js";

const RECENT_EVENTS = 12;
const CAPTION_S = 5; // A decision stays on the picture for this long.
const TODAY_CLASSES = 6;

/** The alert lies below the picture or beside it, so that it never moves what is being drawn on. */
export function Live({ camera, tone, alert }) {
  const { cameras, lost } = state.status;
  const events = useRecentEvents(camera);
  const [latest] = camera.recent;
  const caption = latest?.age_s <= CAPTION_S && `${latest.label ?? latest.reason} · ${percent(latest.confidence)}`;
  const figures = {
    "Frames a second": camera.frames_per_s.toFixed(1),
    "Frames dropped": camera.dropped,
    "Events this run": camera.events,
    "Changed by the site": camera.changed,
    "Without a label": camera.rejected,
    "Not delivered": sum(Object.values(lost)),
  };
  const options = cameras.map(({ name, connected }) => [name, connected ? name : html`<s>${name}</s>`]);
  return html`<main id="live-view" class=${tone === "bad" ? "stale" : ""}>
    ${cameras.length > 1 && html`
      <${Choice} id="cameras" name="Cameras" options=${options} chosen=${camera.name} choose=${(name) => go({ camera: name })} />`}
    <div class="column">
      <section id="view" class="card">
        <${Picture} key=${camera.name} camera=${camera.name} isLive=${tone === "good"} caption=${caption} />
        <dl class="figures">
          ${Object.entries(figures).map(([term, value]) => html`<div><dt>${term}</dt><dd>${value.toLocaleString()}</dd></div>`)}
        </dl>
      </section>
      <${Recent} camera=${camera.name} events=${events} />
    </div>
    <div class="column">
      ${alert}
      <${Decision} event=${events[0]} />
      <${Today} camera=${camera.name} />
      <${Prior} camera=${camera} />
    </div>
  </main>`;
}

/** This run's events come at once. The history adds their best labels, and the events of earlier runs. */
function useRecentEvents({ name, recent }) {
  const known = useAnswer("events", { camera: name, limit: 2 * RECENT_EVENTS, counted: 1 }).answer?.events ?? [];
  const stored = new Map(known.map((event) => [event.id, event]));
  const asDecided = ({ label, confidence }) => ({ best_label: label, best_by: label && "model", best_confidence: confidence });
  const own = recent.map((event) => ({ ...event, ...asDecided(event), ...stored.get(event.id) }));
  return [...own, ...known.filter(({ id }) => !recent.some((event) => event.id === id))].slice(0, RECENT_EVENTS);
}

const when = (event) => (event.age_s === undefined ? toMinute(event.at) : `${duration(event.age_s)} ago`);
const wasChanged = (event) => event.index !== null && event.index !== event.raw_index;

function verdict(event) {
  if (!event) return "Nothing has come by yet.";
  if (event.best_by === "person" || event.best_by === "suggestion") return `Now ${event.best_label}: ${provenance(event).text}.`;
  const sure = percent(event.confidence);
  if (event.reason === "unknown") return "It is unlike anything that the device knows. Name it under Events.";
  if (event.reason === "retired") return "It looks like a class that has been retired.";
  if (event.index === null) return `The best guess, ${event.top[0]?.label}, was only ${sure} sure.`;
  return `${sure} sure. ${wasChanged(event) ? "Knowing this site changed the decision." : "Both agree."}`;
}

function Decision({ event }) {
  return html`<section id="decision" class="card">
    <h2>Latest decision <span class="quiet">${event && when(event)}</span></h2>
    <div class="pair">
      <div><h3>From the picture alone</h3><bdi id="raw">${event?.raw_label ?? "–"}</bdi></div>
      <div class=${event && wasChanged(event) ? "changed" : ""}>
        <h3>Knowing this site</h3><bdi id="adapted">${event ? (event.label ?? event.reason) : "–"}</bdi>
      </div>
    </div>
    <p id="verdict" class="quiet">${verdict(event)}</p>
  </section>`;
}

function Today({ camera }) {
  const { today } = state.status;
  const filter = { camera, since: today, until: later(today, DAY_MS) };
  const { answer } = useAnswer("counts", filter);
  const rows = answer?.labels.slice(0, TODAY_CLASSES).map(({ label, count }) => ({
    label: nameOf(label),
    size: count,
    figure: count.toLocaleString(),
    to: { ...NO_FILTER, ...filter, ...withLabel(label), view: "events" },
  }));
  return html`<section id="today" class="card">
    <h2>Today ${answer && html`<${Link} to=${{ ...NO_FILTER, ...filter, view: "counts" }}>${counted(answer.total, "event")}<//>`}</h2>
    <${Bars} rows=${rows ?? []} />
  </section>`;
}

function Recent({ camera, events }) {
  const all = { ...NO_FILTER, view: "events", camera };
  const picture = ({ id, age_s }) =>
    age_s === undefined ? address(eventPath(id, "/picture.jpg")) : address("thumbnail.jpg", { camera, id });
  return html`<section id="recent" class="card">
    <h2>Recent events <${Link} to=${all}>See all, and correct them<//></h2>
    <ol id="visits">
      ${events.map((event) => html`<li key=${event.id} data-tone=${provenance(event).tone}>
        <${Link} to=${{ ...all, event: event.id }}>
          <img alt="" src=${picture(event)} />
          <bdi class="label">${nameOf(event.best_label)}</bdi>
          <bdi class="note">${provenance(event).text}</bdi>
          <span class="note">${when(event)}</span>
        <//>
      </li>`)}
    </ol>
  </section>`;
}
