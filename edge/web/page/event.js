// One event, over the list: its photos at full size, and all that is known of it.

import { address, eventPath, read } from "./api.js";
import { Button, html } from "./controls.js";
import { Dock, cancel } from "./dock.js";
import { list, move, neighbour, reread, shown } from "./lists.js";
import { erase } from "./naming.js";
import { state } from "./store.js";
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { nameOf, percent, provenance, toSecond } from "./words.js";

const SWIPE_PX = 50;
const LOOK_ALIKES = 20;
const CENTRE = "50% 50%";

const filesOf = (event) => event.files ?? (event.file ? [event.file] : []);

export function OpenEvent({ id }) {
  useEffect(() => void reread([id]).catch(console.warn), [id]);
  const event = shown(id);
  const { ids, matching, more } = list();
  const position = ids?.indexOf(id) + 1;
  return html`<section id="event" role="dialog" aria-label="The open event">
    <div class="tools">
      <${Button} hint="Esc" act=${cancel}>Close<//>
      <p class="quiet">${position > 0 && `${position} of ${(more ? matching.total : ids.length).toLocaleString()}`}</p>
      <${Button} hint="←" repeats off=${!neighbour(-1)} act=${() => move(-1)}>Previous<//>
      <${Button} hint="→" repeats off=${!neighbour(1)} act=${() => move(1)}>Next<//>
    </div>
    ${event
      ? html`<div class="spread"><${Photos} key=${id} event=${event} /><${Facts} key=${`facts of ${id}`} event=${event} /></div>`
      : html`<p class="spread" tabindex="-1" data-home>${event === null ? "This event is no longer in the history." : "Loading…"}</p>`}
    <${Dock} />
  </section>`;
}

/** The stored picture lies under the original, so it shows while that loads, and if that is gone. */
function Photos({ event }) {
  const files = filesOf(event);
  const [chosen, choose] = useState(Math.max(files.indexOf(event.file), 0));
  const [absent, setAbsent] = useState([]);
  const [zoomedAt, zoom] = useState(null);
  const touchedAt = useRef();
  const original = (position, query) => address(eventPath(event.id, `/originals/${position}.jpg`), query);
  const onError = (position) => () => setAbsent((before) => [...before, position]);
  const hasOriginal = chosen < files.length && !absent.includes(chosen);

  function pointed({ currentTarget, clientX, clientY }) {
    const { left, top } = currentTarget.getBoundingClientRect();
    return `${clientX - left}px ${clientY - top}px`;
  }
  function onPointerUp(pointer) {
    if (!touchedAt.current) return;
    const [across, down] = [pointer.clientX - touchedAt.current.clientX, pointer.clientY - touchedAt.current.clientY];
    touchedAt.current = null;
    if (Math.hypot(across, down) < SWIPE_PX / 4) zoom(zoomedAt ? null : pointed(pointer));
    else if (!zoomedAt && Math.abs(across) > Math.max(SWIPE_PX, Math.abs(down))) move(across < 0 ? 1 : -1);
  }
  function onKeyDown(key) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[key.key];
    if (step && files.length) choose((chosen + step + files.length) % files.length);
    else if (key.key === " ") zoom(zoomedAt ? null : CENTRE);
    else return;
    key.preventDefault();
  }

  return html`<div id="photos">
    <div id="large" role="img" aria-label="The event's picture" tabindex="0" data-home data-zoomed=${Boolean(zoomedAt)}
      onKeyDown=${onKeyDown} onPointerDown=${(pointer) => (touchedAt.current = pointer.button ? null : pointer)}
      onPointerUp=${onPointerUp} onPointerMove=${(pointer) => zoomedAt && zoom(pointed(pointer))}>
      <div style=${{ transformOrigin: zoomedAt ?? CENTRE }}>
        ${event.has_picture && html`<img alt="" draggable=${false} src=${address(eventPath(event.id, "/picture.jpg"))} />`}
        ${hasOriginal && html`
          <img id="original" key=${chosen} alt="" draggable=${false} src=${original(chosen)} onError=${onError(chosen)}
            onLoad=${({ target }) => target.classList.add("loaded")} />`}
      </div>
      ${!hasOriginal && (files.length > 0 || !event.has_picture) && html`
        <p>${event.has_picture ? "This is the stored picture. The original is a video, or is no longer there." : "Its picture has made room for newer ones."}</p>`}
    </div>
    ${files.length > 1 && html`<div id="burst" role="group" aria-label="The files of this burst">
      ${files.map((file, position) => html`
        <button aria-pressed=${position === chosen} aria-label=${file} title=${file} onClick=${() => choose(position)}>
          ${absent.includes(position)
            ? position + 1
            : html`<img loading="lazy" alt="" src=${original(position, { small: 1 })} onError=${onError(position)} />`}
        </button>`)}
    </div>`}
  </div>`;
}

/** The model's own guesses hold no class that was taught after the event, so these stand in for those. */
function useNamesOfLookAlikes({ id, best_by }) {
  const [names, setNames] = useState([]);
  async function find() {
    const { events } = await read(eventPath(id, "/similar"), { limit: LOOK_ALIKES });
    setNames([...new Set(events.slice(1).map((event) => event.taught_label))].filter(Boolean));
  }
  useEffect(() => void (best_by !== "model" && find().catch(console.warn)), []);
  return names;
}

function Facts({ event }) {
  const lookAlikes = useNamesOfLookAlikes(event);
  const { text, tone } = provenance(event);
  const others = event.top.filter(({ label }) => label !== event.best_label);
  const facts = {
    Time: toSecond(event.at),
    Camera: event.camera,
    Direction: event.direction,
    "First decided": event.best_by !== "model" && event.label && `${event.label}, ${percent(event.confidence)} sure`,
    "It might also be": others.map(({ label, confidence }) => `${label}, ${percent(confidence)}`).join("\n"),
    "Its look-alikes are named": lookAlikes.join("\n"),
    Files: filesOf(event).join("\n"),
  };
  return html`<aside id="facts" class="card" data-tone=${tone}>
    <div aria-live="polite"><bdi class="label">${nameOf(event.best_label)}</bdi><bdi class="note">${text}</bdi></div>
    <dl>
      ${Object.entries(facts).map(([term, value]) => value && html`<div><dt>${term}</dt><dd><bdi>${value}</bdi></dd></div>`)}
    </dl>
    <p class="quiet wide">A click or Space zooms.${filesOf(event).length > 1 && " ↑ and ↓ go through the burst."}</p>
    <${Button} act=${() => erase(state.place.event)}>Delete this event<//>
  </aside>`;
}
