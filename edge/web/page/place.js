// The view and the one filter live in the address, so that Back, a reload and a bookmark all work.

import { state, update } from "./store.js";

/** These are the routes' own parameters. Times are on the camera's clock, and are never converted. */
const FILTER_KEYS = [
  ...["camera", "label", "unlabelled", "direction", "since", "until"],
  ...["queue", "min_confidence", "independent", "counted"],
];
const CAMERA_TIME = /^\d{4}-\d\d-\d\d(T\d\d:\d\d)?$/;

export const NO_FILTER = Object.fromEntries(FILTER_KEYS.map((key) => [key, ""]));
export const filterOf = (place) => Object.fromEntries(FILTER_KEYS.map((key) => [key, place[key]]));
export const asQuery = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

/** A label of null stands for the events that have none, and one of undefined for all events. */
export const withLabel = (label) => ({ label, unlabelled: label === null && 1, counted: "" });

/** The address of the present place with these changes. Look-alikes and an open event are left behind. */
export const hrefOf = (changes) => `#${asQuery({ ...state.place, similar: "", event: "", ...changes })}`;

export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", hrefOf(changes));
  readAddress();
}

/** Opens an event over the list, or closes it with "". */
export function openEvent(id) {
  if (!id && history.state.isOverList) return history.back();
  const href = hrefOf({ similar: state.place.similar, event: id });
  if (state.place.event) history.replaceState(history.state, "", href);
  else history.pushState({ ...history.state, isOverList: true }, "", href);
  readAddress();
}

export function readAddress() {
  if (!history.state) history.replaceState({ visit: Math.random() }, "");
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  for (const key of ["since", "until"]) {
    if (!CAMERA_TIME.test(place[key]) || Number.isNaN(Date.parse(place[key]))) delete place[key];
  }
  update({ place, visit: history.state.visit });
}

addEventListener("popstate", readAddress);
