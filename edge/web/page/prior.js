// The prior, as bars and as a stacked chart. A class has the same colour in both.

import { PALETTE, byId, children, drawBars, drawLegend, duration, makeSvg, percent, write } from "./elements.js";

let colours = new Map(); // by class index; a class keeps its colour for as long as it is drawn

function assignColours(classes) {
  const kept = [...colours].filter(([index]) => classes.some((one) => one.index === index));
  colours = new Map(kept);
  const free = PALETTE.filter((colour) => ![...colours.values()].includes(colour));
  for (const { index } of classes) if (!colours.has(index)) colours.set(index, free.shift());
}

export function drawPrior(prior) {
  const row = ({ index, label, share }) => ({ label, size: share, figure: percent(share), colour: colours.get(index) ?? "var(--quiet)" });
  drawBars(byId("bars"), prior.map(row));
}

export function drawHistory({ ages_s: ages, classes }) {
  assignColours(classes);
  const stack = [...colours.keys()].map((index) => classes.find((one) => one.index === index));
  const levels = [ages.map(() => 0)];
  for (const { shares } of stack) levels.push(levels.at(-1).map((below, at) => below + shares[at]));
  const ceiling = Math.min(1, Math.ceil(10 * Math.max(...levels.at(-1))) / 10) || 1;
  const edge = (level) => level.map((y, at) => `${1 - ages[at] / (ages[0] || 1)},${1 - y / ceiling}`);

  const bands = children(byId("chart"), stack.length, () => makeSvg("polygon"));
  stack.forEach(({ index }, at) => {
    bands[at].setAttribute("points", [...edge(levels[at + 1]), ...edge(levels[at]).reverse()].join(" "));
    bands[at].style.fill = colours.get(index);
  });
  drawLegend(byId("legend"), stack.map(({ index, label }) => ({ label, colour: colours.get(index) })));
  write(byId("ceiling"), percent(ceiling));
  write(byId("since"), `${duration(ages[0])} ago`);
}
