// The names that the keys 1 to 9 give. A name keeps its number for as long as its class exists.

import { remembered, update } from "./store.js";
import { NOTHING } from "./words.js";

export const KEYS = 9;
const slots = remembered("localStorage", "edge.numbers", Array(KEYS).fill(null));

/** Each key's name, or null. */
export const numbered = () => slots.get();

/** Free keys go to the names that people have given, and to a small model's own classes. */
export function assignNumbers({ taught, labels, classes, retired }) {
  const known = new Set([...taught, ...labels, ...classes]);
  const isUsable = (name) => known.has(name) && name !== NOTHING && !retired.includes(name);
  const kept = numbered().map((name) => (isUsable(name) ? name : null));
  const candidates = new Set(classes.length <= KEYS ? [...taught, ...classes] : taught);
  const waiting = [...candidates].filter((name) => isUsable(name) && !kept.includes(name));
  slots.set(kept.map((name) => name ?? waiting.shift() ?? null));
}

/** The name that had this key takes the other's, if there was one. */
export function giveNumber(name, slot) {
  const displaced = numbered()[slot];
  slots.set(numbered().map((each, at) => (at === slot ? name : each === name ? displaced : each)));
  update();
}
