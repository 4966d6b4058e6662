// One camera's live picture, and drawing on it by pointer or by keyboard.

import { LIVE_PATIENCE_MS, ask, usePolling } from "./api.js";
import { WHOLE, addArea, areaSteps, areasOf, hidesRegion, isSame, readAreas, removeArea, replaceAreas, takeBack } from "./areas.js";
import { Button, html } from "./controls.js";
import { focus, state, update } from "./store.js";
import { useMemo, useRef, useState } from "./vendor/hooks.js";
import { sum } from "./words.js";

const PICTURE_EVERY_MS = 80;
const KEY_STEP = 0.02; // An arrow key moves by this share of the picture.
const MIN_SIDE = 0.02; // A shorter drag is a tap.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HELP = {
  region: "Drag across the part to watch, or tap two opposite corners. By keyboard: arrows, then Space.",
  ignore: "Tap each corner of the area, and then finish it. By keyboard: arrows, Space, then Enter.",
};

const inPercent = (share) => `${100 * share}%`;

export function Picture({ camera, isLive, caption }) {
  const { canvas, aspect } = useLivePicture(camera);
  const sketch = useSketch(camera);
  usePolling(() => readAreas(camera), []);
  const { areas } = areasOf(camera);
  return html`
    <div class="stage">
      <div id="screen" hidden=${!aspect} data-live=${isLive} style=${{ "--aspect": aspect }}>
        <canvas id="picture" ref=${canvas} role="img" aria-label="The camera's picture" />
        ${areas && html`<${Outlines} areas=${areas} sketch=${sketch} />`}
        ${caption && isLive && !sketch.mode && html`<bdi id="caption">${caption}</bdi>`}
      </div>
      ${!aspect && html`<p id="no-picture">Waiting for a picture</p>`}
    </div>
    <${Tools} camera=${camera} sketch=${sketch} hasPicture=${Boolean(aspect)} />`;
}

/** A canvas keeps the last picture when the next one fails to come. */
function useLivePicture(camera) {
  const canvas = useRef();
  const [aspect, setAspect] = useState(null);
  usePolling(async () => {
    const isTaken = state.status.cameras.some(({ name, picture_age_s }) => name === camera && picture_age_s !== null);
    if (!isTaken || state.statusFault) return;
    const jpeg = await ask("picture.jpg", { camera, boxes: 1 }, { as: "blob", patienceMs: LIVE_PATIENCE_MS });
    const bitmap = await createImageBitmap(jpeg);
    if (canvas.current) {
      const { width, height } = bitmap;
      Object.assign(canvas.current, { width, height }).getContext("2d").drawImage(bitmap, 0, 0);
      setAspect(width / height);
      update({ picture: { camera, at: Date.now() } });
    }
    bitmap.close();
  }, [], PICTURE_EVERY_MS);
  return { canvas, aspect };
}

/** What is being drawn, with the handlers that draw it. `mode` is "region", "ignore" or null. */
function useSketch(camera) {
  const sketch = useRef({ mode: null, corners: [], cursor: [0.5, 0.5] }).current;

  function begin(mode) {
    focus(mode ? "#areas" : `#draw-${sketch.mode}`);
    Object.assign(sketch, { mode, corners: [] });
    if (mode) document.getElementById("screen").scrollIntoView({ block: "nearest" });
  }
  function moveTo(position) {
    sketch.cursor = position.map((part) => Math.round(1e4 * Math.min(Math.max(part, 0), 1)) / 1e4);
    update();
  }
  function follow({ currentTarget, clientX, clientY }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    moveTo([(clientX - left) / width, (clientY - top) / height]);
  }
  function addCorner() {
    const { mode, corners, cursor } = sketch;
    if (mode === "ignore" || !corners.length) {
      corners.push(cursor);
      update();
    } else if (cursor.every((part, axis) => Math.abs(part - corners[0][axis]) >= MIN_SIDE)) {
      const ends = (pick) => cursor.map((part, axis) => pick(part, corners[0][axis]));
      replaceAreas(camera, { region: [...ends(Math.min), ...ends(Math.max)] });
      begin(null);
    }
  }
  function finish() {
    if (sketch.corners.length < 3) return;
    addArea(camera, sketch.corners);
    begin(null);
  }
  const handlers = {
    onPointerMove: follow,
    onPointerDown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      follow(event);
      addCorner();
    },
    onPointerUp: () => sketch.mode === "region" && sketch.corners.length && addCorner(),
    onKeyDown(event) {
      if (event.key in ARROWS) moveTo(sketch.cursor.map((part, axis) => part + KEY_STEP * ARROWS[event.key][axis]));
      else if (event.key === " ") addCorner();
      else if (event.key === "Enter") finish();
      else if (event.key === "Escape") begin(null);
      else return;
      event.preventDefault();
    },
  };
  return { ...sketch, begin, finish, handlers };
}

function Outlines({ areas: { region, ignore }, sketch: { mode, corners, cursor, handlers } }) {
  const [left, top, right, bottom] = region;
  const [[x, y], [toX, toY]] = [corners[0] ?? cursor, cursor];
  const outline = mode === "region" ? [[x, y], [toX, y], cursor, [x, toY]] : [...corners, cursor];
  const middle = (area, axis) => inPercent(sum(area.map((corner) => corner[axis])) / area.length);
  return html`
    ${!isSame(region, WHOLE) && html`<div id="region" style=${{ inset: [top, 1 - right, 1 - bottom, left].map(inPercent).join(" ") }} />`}
    <svg id="areas" class=${mode ? "drawing" : ""} viewBox="0 0 1 1" preserveAspectRatio="none" role="application"
      aria-label="Drawing area" aria-describedby="drawing-help" tabindex=${mode ? 0 : -1} ...${mode ? handlers : {}}>
      ${ignore.map((area) => html`<polygon class="ignored" points=${area.join(" ")} />`)}
      ${mode && html`<polygon class="sketch" points=${outline.join(" ")} />`}
      ${mode && [...corners, cursor].map((at) => html`<polyline class="corner" points=${[at, at].join(" ")} />`)}
    </svg>
    ${ignore.map((area, at) => html`<b class="number" style=${{ left: middle(area, 0), top: middle(area, 1) }}>${at + 1}</b>`)}`;
}

function Tools({ camera, sketch: { mode, corners, begin, finish }, hasPicture }) {
  const { areas, isSaving, note } = areasOf(camera);
  const { region = WHOLE, ignore = [] } = areas ?? {};
  const isBlind = useMemo(() => areas && hidesRegion(areas), [areas]);
  const isBusy = !areas || isSaving;
  const isWhole = isSame(region, WHOLE);
  const edit = (text, act, off = false) => html`<${Button} off=${isBusy || Boolean(mode) || off} act=${act}>${text}<//>`;
  const draw = (kind, text) => html`
    <${Button} id=${`draw-${kind}`} aria-pressed=${mode === kind} off=${isBusy || !hasPicture}
      data-home=${kind === "region" || undefined} act=${() => begin(mode === kind ? null : kind)}>${text}<//>`;
  return html`
    <div class="tools">
      ${draw("region", "Draw the region")} ${draw("ignore", "Draw an area to ignore")}
      ${mode === "ignore"
        ? html`<${Button} key="finish" class="main" off=${corners.length < 3} act=${finish}>Finish the area<//>`
        : edit("Watch everything", () => replaceAreas(camera, { region: WHOLE, ignore: [] }), isWhole && !ignore.length)}
      ${edit("Undo", () => takeBack(camera, "undo"), !areaSteps(camera).next("undo"))}
      ${edit("Redo", () => takeBack(camera, "redo"), !areaSteps(camera).next("redo"))}
    </div>
    <div class="tools small">
      ${!isWhole && edit("Remove the region", () => replaceAreas(camera, { region: WHOLE }))}
      ${ignore.map((area, at) => edit(`Remove area ${at + 1}`, () => removeArea(camera, area)))}
    </div>
    <p id="drawing-help" class="quiet" role="status">${HELP[mode] ?? note}</p>
    ${isBlind && html`<p id="blind" class="alert" role="alert">The ignored areas hide the whole region, so nothing is watched.</p>`}`;
}
