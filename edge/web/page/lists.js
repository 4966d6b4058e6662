// A list of events, and what is selected in it. A list keeps its order and its members until it is
// refreshed, so that nothing moves under a finger. What is shown of each event stays up to date.

import { eventPath, read } from "./api.js";
import { filterOf, openEvent } from "./place.js";
import { focus, state, update } from "./store.js";

const PAGE_EVENTS = 60;
const SIMILAR_EVENTS = 120;
const IDS_A_REQUEST = 100; // This many fit into an address.

/**
 * `at` is the event that has the focus, and `more` leads to older events. `matching` has the `total`
 * and `through` that the device last gave, and `all` holds a copy of it while all are selected.
 */
const EMPTY = { ids: null, more: null, at: null, selected: new Set(), all: null, matching: null, fault: null };

export const list = (visit = state.visit) => state.lists.get(visit) ?? EMPTY;

function change(changes, visit = state.visit) {
  state.lists.set(visit, { ...list(visit), ...changes });
  update();
}

/** An event as it will be once the names that are on their way have arrived. */
export function shown(id) {
  const event = state.events.get(id);
  const label = state.unsent.findLast((names) => names.has(id))?.get(id);
  return event && label !== undefined ? { ...withName(event, label), isUnsent: true } : event;
}

export function withName(event, name) {
  const best = name ?? event.label;
  const by = name ? "person" : best && "model";
  return { ...event, taught_label: name, best_label: best, best_by: by, best_confidence: name ? 1 : event.confidence };
}

export async function loadMore() {
  const { visit, place } = state;
  const { ids, more, isLoading } = list();
  if (isLoading || (ids && !more)) return;
  change({ isLoading: true });
  try {
    const page = await (place.similar
      ? read(eventPath(place.similar, "/similar"), { limit: SIMILAR_EVENTS })
      : read("events", { ...filterOf(place), limit: PAGE_EVENTS, cursor: more, total: !ids && 1 }));
    for (const event of page.events) state.events.set(event.id, event);
    const all = [...new Set([...(ids ?? []), ...page.events.map(({ id }) => id)])];
    change({ ids: all, more: page.cursor, fault: null }, visit);
    if (!ids) {
      const bestMatch = place.similar && all[1];
      change({ at: place.event ?? (bestMatch || all[0]), matching: page, listedTotal: page.total }, visit);
      if (document.activeElement === document.body) focus();
    }
  } catch ({ message }) {
    change({ fault: message }, visit);
  }
  change({ isLoading: false }, visit);
}

export async function readTotal() {
  const { visit, place } = state;
  if (!list().ids) await loadMore();
  else if (!place.similar) change({ matching: await read("events", { ...filterOf(place), limit: 1, total: 1 }) }, visit);
}

/** Whether a refresh would list other events. */
export function isOutdated() {
  const { ids, matching, listedTotal } = list();
  return Boolean(matching) && (matching.total !== listedTotal || matching.events[0]?.id !== ids[0]);
}

export async function reread(ids) {
  for (let from = 0; from < ids.length; from += IDS_A_REQUEST) {
    const some = ids.slice(from, from + IDS_A_REQUEST);
    const { events } = await read("events", { ids: some.join(",") });
    for (const id of some) state.events.set(id, events.find((event) => event.id === id) ?? null);
    update();
  }
}

/** Reads the open event again, and those within a screen's height of the screen. */
export function rereadOnShow() {
  const isNear = (card) => Math.abs(card.getBoundingClientRect().top - innerHeight / 2) < 1.5 * innerHeight;
  const near = [...document.querySelectorAll("#grid li")].filter(isNear).map((card) => card.dataset.id);
  return reread([...new Set([state.place.event, ...near])].filter(Boolean));
}

export const isSelected = (id) => Boolean(list().all) || list().selected.has(id);

/** With `isRange`, every event from the one that was last toggled changes too. */
export function toggle(id, isRange = false) {
  const { ids, anchor } = list();
  const ends = [isRange && anchor ? anchor : id, id].map((end) => ids.indexOf(end));
  const toggled = new Set(ids.slice(Math.min(...ends), Math.max(...ends) + 1));
  const selected = ids.filter((each) => (toggled.has(each) ? !isSelected(id) : isSelected(each)));
  change({ selected: new Set(selected), all: null, anchor: id, at: id });
}

/** Events that are not loaded cannot be listed, so the device is then given the filter. */
export function selectAll() {
  const { ids, more, matching } = list();
  change(more ? { all: matching, selected: new Set() } : { selected: new Set(ids) });
}

export const deselect = () => change({ selected: new Set(), all: null, anchor: null });

export function moveTo(id) {
  if (id !== list().at) change({ at: id });
}

export function neighbour(step) {
  const { ids, at } = list();
  const position = ids?.indexOf(state.place.event ?? at) ?? -1;
  return position < 0 ? undefined : ids[position + step];
}

/** Goes on to a neighbour, in the grid or in the open event. */
export function move(step) {
  const next = neighbour(step);
  if (next) moveTo(next);
  if (next && state.place.event) openEvent(next);
  if (!neighbour(PAGE_EVENTS / 4)) loadMore();
  if (!state.place.event) focus();
}
