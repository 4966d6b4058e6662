// What this tab can undo and redo. It outlasts a reload, and never holds another tab's work.

import { remembered, state } from "./store.js";

const KEPT_STEPS = 200;
const OPPOSITE = { undo: "redo", redo: "undo" };
const stored = remembered("sessionStorage", "edge.steps", {});

/** After a restart, another history may be at this address, and the steps would mean other events. */
function stacks() {
  const run = state.status.run_id;
  return stored.get().run === run ? stored.get() : { run };
}

/** `subject` says what the steps change: the namings, or one camera's areas. */
export function stepsOf(subject) {
  const get = () => stacks()[subject] ?? { undo: [], redo: [] };
  const set = (steps) => stored.set({ ...stacks(), [subject]: steps });
  return {
    next: (way) => get()[way].at(-1),
    add: (step) => set({ undo: [...get().undo, step].slice(-KEPT_STEPS), redo: [] }),
    /** Takes the next step off one stack, and puts its `inverse`, if it has one, on the other. */
    move(way, inverse) {
      const other = get()[OPPOSITE[way]];
      set({ [way]: get()[way].slice(0, -1), [OPPOSITE[way]]: inverse ? [...other, inverse] : other });
    },
  };
}
