// Each camera's region and ignored areas. A change names its camera, and says what it replaces.

import { STALE, ask, inTurn, read, write } from "./api.js";
import { stepsOf } from "./steps.js";
import { state, update } from "./store.js";

export const WHOLE = [0, 0, 1, 1];
const TRIES = 3;
const PROBES = 24; // The region is tested for being hidden at this many points a side.

/** `areas` is what the device last gave, and `note` is the outcome of the last change. */
export const areasOf = (camera) => state.areas.get(camera) ?? { areas: null, isSaving: false, note: "" };
export const areaSteps = (camera) => stepsOf(`areas of ${camera}`);
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

function change(camera, changes) {
  state.areas.set(camera, { ...areasOf(camera), ...changes });
  update();
}

export const readAreas = async (camera) => change(camera, { areas: await read("areas", { camera }) });

/** Puts `to` in the place of `from`, and returns the step that would take that back. */
async function put(camera, { from, to }) {
  const areas = await write("PUT", "areas", { ...to, replaces: from }, { camera });
  change(camera, { areas });
  return { from: to, to: from };
}

async function save(camera, work, done = "Saved. It applies now.") {
  change(camera, { isSaving: true, note: "Saving…" });
  const note = await inTurn(work).then(() => done, ({ message }) => `Not saved. ${message}`);
  change(camera, { isSaving: false, note });
}

/** Replaces what is on show, and is refused if the device has something else by now. */
export function replaceAreas(camera, to) {
  const from = Object.fromEntries(Object.keys(to).map((key) => [key, areasOf(camera).areas[key]]));
  save(camera, async () => areaSteps(camera).add(await put(camera, { from, to })));
}

/** Adding or removing one area leaves the others alone, so it is applied to whatever the device has. */
function editIgnored(camera, edit) {
  save(camera, async () => {
    for (let tries = 1; ; tries += 1) {
      const { ignore } = await ask("areas", { camera });
      try {
        return areaSteps(camera).add(await put(camera, { from: { ignore }, to: { ignore: edit(ignore) } }));
      } catch (error) {
        if (error.status !== STALE || tries === TRIES) throw error;
      }
    }
  });
}

export const addArea = (camera, area) => editIgnored(camera, (all) => [...all, area]);
export const removeArea = (camera, area) => editIgnored(camera, (all) => all.filter((each) => !isSame(each, area)));

/** `way` is "undo" or "redo". */
export function takeBack(camera, way) {
  const steps = areaSteps(camera);
  async function work() {
    try {
      steps.move(way, await put(camera, steps.next(way)));
    } catch (error) {
      if (error.status === STALE) steps.move(way, null);
      throw error;
    }
  }
  save(camera, work, way === "undo" ? "Undone." : "Redone.");
}

export function hidesRegion({ region: [left, top, right, bottom], ignore }) {
  const context = document.createElement("canvas").getContext("2d");
  const paths = ignore.map((corners) => new Path2D(`M${corners.join(" ")}Z`));
  const probes = (from, to) => Array.from({ length: PROBES }, (_, n) => from + ((n + 0.5) / PROBES) * (to - from));
  const isHidden = (x, y) => paths.some((path) => context.isPointInPath(path, x, y, "evenodd"));
  return probes(left, right).every((x) => probes(top, bottom).every((y) => isHidden(x, y)));
}
