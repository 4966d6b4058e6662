// The Events view: the events that match the filter, or those that look like one event.

import { address, eventPath, usePolling } from "./api.js";
import { Button, Link, html } from "./controls.js";
import { Dock } from "./dock.js";
import { OpenEvent } from "./event.js";
import { Filters, rangeInWords } from "./filters.js";
import { onKey, refresh } from "./keys.js";
import { isOutdated, isSelected, list, loadMore, moveTo, readTotal, rereadOnShow, selectAll, shown, toggle } from "./lists.js";
import { filterOf, openEvent } from "./place.js";
import { state } from "./store.js";
import { useLayoutEffect, useMemo } from "./vendor/hooks.js";
import { counted, nameOf, provenance, toMinute } from "./words.js";

const ARROWS = { left: "←", right: "→", up: "↑", down: "↓" };

export function Events() {
  usePolling(readTotal, [state.visit]);
  usePolling(rereadOnShow, [state.visit]);
  useLayoutEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  const { ids, at, more, fault } = list();
  const { event: open, similar } = state.place;
  const home = open ? null : ids?.includes(at) ? at : ids?.[0];
  const hasCameras = state.names?.cameras.length > 1;
  return html`
    <main id="events-view" inert=${Boolean(open)}>
      ${!similar && html`<${Filters} />`}
      <${Summary} isHome=${!open && (ids?.length === 0 || Boolean(fault && !ids))} />
      <ol id="grid" aria-label="Events">
        ${ids?.map((id) => html`
          <${Card} key=${id} id=${id} event=${shown(id)} isSelected=${isSelected(id)} isHome=${id === home} hasCameras=${hasCameras} />`)}
      </ol>
      ${more && html`<${Button} id="more" act=${loadMore}>Show older events<//>`}
      ${!open && html`<${Dock} />`}
    </main>
    ${open && html`<${OpenEvent} id=${open} />`}`;
}

function Summary({ isHome }) {
  const { ids, more, matching, fault } = list();
  const { similar, queue } = state.place;
  let text = "Loading…";
  if (ids && similar) text = "The first event, and those that look most like it, nearest first.";
  else if (matching?.total) text = `${counted(matching.total, "event")} ${queue ? "to review " : ""}${rangeInWords()}`;
  else if (ids) text = queue ? "Nothing is waiting to be reviewed." : "There are no such events.";
  const selectable = more ? matching.total : ids?.length;
  return html`<div class="tools summary">
    <h2 id="summary" tabindex="-1" data-home=${isHome || undefined}>${fault ?? text}</h2>
    <${Button} id="select-all" off=${!selectable} act=${selectAll}>Select all ${selectable > 0 && selectable.toLocaleString()}<//>
    ${similar
      ? html`<${Link} class="button" to=${{}}>All events<//>`
      : html`
        <${Button} id="refresh" class=${isOutdated() ? "main" : ""} act=${refresh}>Refresh<//>
        <a class="button" href=${address("events.csv", filterOf(state.place))} download="">Download CSV</a>`}
  </div>`;
}

/** A long list is drawn often, so a card that has not changed is left alone. */
function Card({ id, event, isSelected, isHome, hasCameras }) {
  return useMemo(() => {
    const { text, tone } = event ? provenance(event) : {};
    function open() {
      moveTo(id);
      openEvent(id);
    }
    return html`<li data-id=${id}>
      <button aria-pressed=${isSelected} tabindex=${isHome ? 0 : -1} data-home=${isHome || undefined} data-tone=${tone}
        onClick=${({ shiftKey }) => toggle(id, shiftKey)}>
        ${event?.has_picture
          ? html`<img loading="lazy" alt="" src=${address(eventPath(id, "/picture.jpg"))} />`
          : html`<span class="blank" />`}
        <bdi class="label" title=${event?.best_label}>${event ? nameOf(event.best_label) : "Deleted"}</bdi>
        <bdi class="note">${text}</bdi>
        <bdi class="when quiet">${event && [toMinute(event.at), ARROWS[event.direction], hasCameras && event.camera].filter(Boolean).join(" ")}</bdi>
      </button>
      ${event && html`<button class="open" tabindex="-1" aria-label="Open" title="Open" onClick=${open}>⤢</button>`}
    </li>`;
  }, [event, isSelected, isHome, hasCameras]);
}
