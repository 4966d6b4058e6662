// Labels and names come from users' files, so they only ever enter the page as textContent.

export const byId = (id) => document.getElementById(id);

export const copyOf = (template) => byId(template).content.firstElementChild.cloneNode(true);

/** Unchanged text is left alone, so that it can be selected and is not read aloud again. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function make(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/** Mark the one of a row of buttons that has this value. */
export function press(row, value) {
  for (const button of row.children) button.setAttribute("aria-pressed", button.value === value);
}

export function onChoice(row, choose) {
  for (const button of row.children) button.onclick = () => choose(button.value);
}

export function fillSelect(select, any, values, chosen = "") {
  const listed = [...new Set([...values, chosen])].filter(Boolean);
  select.replaceChildren(new Option(any, ""), ...listed.map((value) => new Option(value, value)));
  select.value = chosen;
}

/** Rows of a label, a bar and a figure. */
export function drawBars(parent, rows) {
  children(parent, rows.length, () => copyOf("bar")).forEach((row, rank) => {
    const { label, size, figure, colour } = rows[rank];
    const [name, track, text] = row.children;
    write(name, label);
    write(text, figure);
    Object.assign(track.firstElementChild.style, { width: `${(100 * size) / rows[0].size}%`, background: colour ?? "" });
  });
}

export function drawLegend(parent, keys) {
  children(parent, keys.length, () => copyOf("key")).forEach((key, at) => {
    key.firstElementChild.style.background = keys[at].colour;
    write(key.lastElementChild, keys[at].label);
  });
}

/** Make `parent` hold `count` children, adding what `make` returns, and list them. */
export function children(parent, count, make) {
  while (parent.children.length > count) parent.lastElementChild.remove();
  while (parent.children.length < count) parent.append(make());
  return [...parent.children];
}

export function percent(share) {
  if (share === 0 || share >= 0.0995) return `${Math.round(100 * share)}%`;
  return `${(100 * share).toFixed(share < 0.001 ? 2 : 1)}%`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export const PALETTE = ["#2a9d8f", "#e9a13b", "#4c86d9", "#e0664f", "#9570d1", "#85b340", "#dc77ac", "#4fb9d6"];
export const makeSvg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** Times are shown as the camera's own clock gave them, wherever the viewer is. */
export const wallClock = (iso) => (iso ?? "").slice(0, 16).replace("T", " ");
export const later = (wall, hours) => new Date(Date.parse(`${wall.slice(0, 10)}T${wall.slice(11, 16) || "00:00"}Z`) + hours * 3600e3).toISOString().slice(0, 16);
