// The keys of the Events view.

import { cancel, showSimilar } from "./dock.js";
import { list, move, selectAll, toggle } from "./lists.js";
import { CONFIRM, name, selectedTotal, takeBack } from "./naming.js";
import { numbered } from "./numbers.js";
import { go, openEvent } from "./place.js";
import { focus, state } from "./store.js";
import { NOTHING } from "./words.js";

export const refresh = () => go({ similar: state.place.similar }, { replace: true });

const columns = () => getComputedStyle(document.getElementById("grid")).gridTemplateColumns.split(" ").length;

/** These act on the selection or, if there is none, on the event that has the focus. */
const ON_EVENTS = {
  enter: () => name(CONFIRM),
  x: () => name(NOTHING),
  delete: () => name(null),
  n: () => focus("#name"),
  s: showSimilar,
};
const ANYWHERE = {
  u: () => takeBack("undo"),
  y: () => takeBack("redo"),
  arrowleft: () => move(-1),
  arrowright: () => move(1),
};
const IN_GRID = {
  a: selectAll,
  o: () => list().at && openEvent(list().at),
  f: () => focus("#filters select"),
  r: refresh,
  arrowup: () => move(-columns()),
  arrowdown: () => move(columns()),
};

function keyOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  if (altKey) return null;
  if (!ctrlKey && !metaKey) return key.toLowerCase();
  return { z: shiftKey ? "y" : "u", y: "y" }[key.toLowerCase()];
}

export function onKey(event) {
  const { target } = event;
  const key = event.key && keyOf(event);
  if (!key || state.question) return;
  const isTyping = target.matches("input, select");
  if (key === "escape") return isTyping ? focus() : cancel();
  if (isTyping || (key === "enter" && target.matches("a, button") && !target.matches("[data-home]"))) return;
  const label = /^[1-9]$/.test(key) && numbered()[key - 1];
  const onEvents = label ? () => name(label) : ON_EVENTS[key];
  const act = onEvents ?? ANYWHERE[key] ?? (state.place.event ? null : IN_GRID[key]);
  if (!act) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("arrow")) return; // A key that is held must not name a whole card.
  if (onEvents && !selectedTotal() && target.closest("#grid")) toggle(list().at);
  act();
}
