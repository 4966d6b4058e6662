// All that the page knows. The views are functions of it, and are drawn again after each update.

export const state = {
  place: {}, // This is what the address says. See place.js.
  visit: 0, // It stays the same while a person opens and closes the events of one list.
  status: null,
  statusAt: 0,
  statusFault: null,
  picture: null, // This says of which camera, and when, a live picture last arrived.
  names: null,
  events: new Map(), // Each event is as the device last gave it, or null once it is gone.
  lists: new Map(), // Each visit has one. See lists.js.
  unsent: [], // Each of these maps ids to labels that are on their way to the device.
  said: null, // This is the outcome of the last change.
  failures: [], // These changes were not saved. They stay until a person has dealt with them.
  areas: new Map(), // Each camera has its own. See areas.js.
  question: null,
};

const HOME = "[data-home]"; // Each view marks where the focus goes when it has nowhere else.

let draw = null;
let isDue = false;
let wantedFocus = null;

export function start(drawPage) {
  draw = drawPage;
  addEventListener("focusin", () => (wantedFocus = null));
  update();
}

export function update(changes = {}) {
  Object.assign(state, changes);
  if (isDue) return;
  isDue = true;
  queueMicrotask(redraw);
}

/** Moves the focus as soon as there is such an element. */
export function focus(selector = HOME) {
  wantedFocus = selector;
  update();
}

function redraw() {
  isDue = false;
  const before = document.activeElement;
  const wasHome = before.matches(HOME);
  draw();
  const isGone = !before.getClientRects().length || before.closest("[inert]");
  if (isGone || (wasHome && !before.matches(HOME))) wantedFocus ??= HOME;
  const target = wantedFocus && document.querySelector(wantedFocus);
  if (!target) return;
  wantedFocus = null;
  target.focus({ preventScroll: true });
  // The browser restores the scroll position after Back, so this waits for that.
  if (target.matches(":focus-visible")) requestAnimationFrame(() => target.scrollIntoView({ block: "nearest" }));
}

/** A value that outlasts a reload. `storage` is "localStorage", or "sessionStorage" for one tab. */
export function remembered(storage, key, initial) {
  let value = initial;
  const unlessBlocked = (use) => {
    try {
      use(window[storage]);
    } catch (error) {
      console.warn(error);
    }
  };
  unlessBlocked((stored) => (value = JSON.parse(stored.getItem(key)) ?? initial));
  return {
    get: () => value,
    set(next) {
      value = next;
      unlessBlocked((stored) => stored.setItem(key, JSON.stringify(next)));
    },
  };
}
