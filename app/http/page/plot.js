// A scatter plot and a histogram, in an SVG of 560 by 320.
const [LEFT, RIGHT, TOP, BOTTOM] = [66, 540, 10, 276];
const BINS = 80;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// From a little beyond one end to the other: round ticks, and the pixel of each value.
function scale(ends, from, to) {
  const margin = (ends[1] - ends[0]) / 12 || Math.abs(ends[0]) || 1;
  const [low, high] = [ends[0] - margin, ends[1] + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 7));
  const step = power * [1, 2, 5, 10, 20].find((each) => each * power >= (high - low) / 7);
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  const pixel = (value) => from + ((value - low) / (high - low)) * (to - from);
  return { ticks, pixel, holds: (value) => value >= low && value <= high };
}

// Moves the column's ends outwards only if its interval would not show.
function steadyScale({ ends, low, high }, from, to) {
  const { holds } = scale(ends, from, to);
  if (!holds(low)) ends[0] = low;
  if (!holds(high)) ends[1] = high;
  return scale(ends, from, to);
}

const label = (tick) => Number(tick.toPrecision(12));
const MIDDLE = { "text-anchor": "middle" };

const acrossAxis = (x, name) => [
  ...x.ticks.flatMap((tick) => [
    shape("line", { x1: x.pixel(tick), x2: x.pixel(tick), y1: TOP, y2: BOTTOM }),
    shape("text", { x: x.pixel(tick), y: BOTTOM + 16, ...MIDDLE }, label(tick)),
  ]),
  shape("text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 38, ...MIDDLE }, name),
];

const upAxis = (y, name) => [
  ...y.ticks.flatMap((tick) => [
    shape("line", { x1: LEFT, x2: RIGHT, y1: y.pixel(tick), y2: y.pixel(tick) }),
    shape("text", { x: LEFT - 6, y: y.pixel(tick) + 4, "text-anchor": "end" }, label(tick)),
  ]),
  shape("text", { transform: `translate(12 ${(TOP + BOTTOM) / 2}) rotate(-90)`, ...MIDDLE }, name),
];

const box = (kind, left, right, top, bottom) =>
  shape("rect", { class: kind, x: left, y: top, width: right - left, height: bottom - top });

export function scatter(svg, across, up) {
  const [x, y] = [steadyScale(across, LEFT, RIGHT), steadyScale(up, BOTTOM, TOP)];
  const dots = across.values
    .map((value, index) => [value, up.values[index]])
    .filter(([a, b]) => x.holds(a) && y.holds(b))
    .map(([a, b]) => shape("circle", { cx: x.pixel(a), cy: y.pixel(b), r: 2 }));
  const cross = `M${x.pixel(across.median) - 7} ${y.pixel(up.median)}h14m-7 -7v14`;
  svg.replaceChildren(
    box("interval", x.pixel(across.low), x.pixel(across.high), y.pixel(up.high), y.pixel(up.low)),
    ...acrossAxis(x, across.name),
    ...upAxis(y, up.name),
    ...dots,
    shape("path", { class: "median", d: cross }),
  );
}

export function histogram(svg, across) {
  const x = steadyScale(across, LEFT, RIGHT);
  const width = (RIGHT - LEFT) / BINS;
  const counts = Array(BINS).fill(0);
  for (const value of across.values.filter(x.holds)) {
    counts[Math.max(0, Math.min(BINS - 1, Math.floor((x.pixel(value) - LEFT) / width)))]++;
  }
  const unit = (0.95 * (BOTTOM - TOP)) / Math.max(1, ...counts);
  const bars = counts.map((count, bin) => {
    const left = LEFT + bin * width;
    return box("bar", left, left + width - 1, BOTTOM - count * unit, BOTTOM);
  });
  svg.replaceChildren(
    box("interval", x.pixel(across.low), x.pixel(across.high), TOP, BOTTOM),
    ...acrossAxis(x, across.name),
    ...upAxis({ ticks: [] }, "how likely"),
    ...bars,
    shape("path", { class: "median", d: `M${x.pixel(across.median)} ${TOP}V${BOTTOM}` }),
  );
}
