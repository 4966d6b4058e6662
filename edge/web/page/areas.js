// Drawing the region and the areas to ignore on the picture, by pointer or by keyboard.

import { ask } from "./api.js";
import { byId, makeSvg, write } from "./elements.js";

const KEY_STEP = 0.02; // of the picture, for each press of an arrow key
const MIN_SIDE = 0.02; // a shorter drag is a tap
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HELP = {
  region: "Drag across the part to watch, or tap two opposite corners. By keyboard: arrows, then Space.",
  ignore: "Tap each corner of the area, and then finish it. By keyboard: arrows, Space, then Enter.",
};

const canvas = byId("areas");
let [camera, isKept, ignored] = [null, false, []];
let [mode, corners, cursor] = [null, [], [0.5, 0.5]];

export async function showAreas(name, keepsHistory) {
  [camera, isKept, ignored] = [name, keepsHistory, []];
  begin(null);
  ({ ignore: ignored } = await ask("areas", { camera }));
  draw();
}

function begin(chosen) {
  [mode, corners] = [chosen === mode ? null : chosen, []];
  for (const each in HELP) byId(`draw-${each}`).setAttribute("aria-pressed", each === mode);
  write(byId("drawing-help"), HELP[mode] ?? "");
  canvas.classList.toggle("drawing", Boolean(mode));
  canvas.setAttribute("tabindex", mode ? 0 : -1);
  if (mode) canvas.focus();
  draw();
}

function draw() {
  const [[x, y], [cx, cy]] = [corners[0] ?? cursor, cursor];
  const sketch = mode === "region" ? [[x, y], [cx, y], cursor, [x, cy]] : [...corners, cursor];
  const shapes = ignored.map((polygon) => shape("polygon", polygon, "ignored"));
  if (mode) shapes.push(shape("polygon", sketch, "sketch"), ...[...corners, cursor].map((at) => shape("polyline", [at, at], "corner")));
  canvas.replaceChildren(...shapes);
  byId("finish-area").hidden = mode !== "ignore" || corners.length < 3;
}

function shape(tag, points, kind) {
  const element = makeSvg(tag);
  element.setAttribute("points", points.join(" "));
  element.classList.add(kind);
  return element;
}

const isApart = ([x, y]) => Math.abs(x - cursor[0]) >= MIN_SIDE && Math.abs(y - cursor[1]) >= MIN_SIDE;

function addCorner() {
  if (mode === "region" && corners.length) {
    if (!isApart(corners[0])) return;
    const ends = (pick) => [0, 1].map((axis) => pick(corners[0][axis], cursor[axis]));
    return save({ region: [...ends(Math.min), ...ends(Math.max)] });
  }
  corners.push(cursor);
  draw();
}

async function save(areas) {
  begin(null);
  try {
    ({ ignore: ignored } = await ask("areas", { camera }, "PUT", areas));
    write(byId("drawing-help"), isKept ? "Saved. It applies now." : "It applies until this run ends. With --history it would be kept.");
  } catch ({ message }) {
    write(byId("drawing-help"), `Not saved. ${message}`);
  }
  draw();
}

function moveTo(...position) {
  cursor = position.map((part) => Math.round(1e4 * Math.min(Math.max(part, 0), 1)) / 1e4);
  draw();
}

function follow({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  moveTo((clientX - left) / width, (clientY - top) / height);
}

const finish = () => corners.length >= 3 && save({ ignore: [...ignored, corners] });

canvas.onpointermove = follow;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  follow(event);
  addCorner();
};
canvas.onpointerup = () => mode === "region" && corners.length && addCorner();
canvas.onkeydown = (event) => {
  if (event.key in ARROWS) moveTo(...cursor.map((part, axis) => part + KEY_STEP * ARROWS[event.key][axis]));
  else if (event.key === " ") addCorner();
  else if (event.key === "Enter") finish();
  else if (event.key === "Escape") begin(null);
  else return;
  event.preventDefault();
};
for (const each in HELP) byId(`draw-${each}`).onclick = () => begin(each);
byId("finish-area").onclick = finish;
byId("clear-areas").onclick = () => save({ region: [0, 0, 1, 1], ignore: [] });
