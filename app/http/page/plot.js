// A scatter plot and a histogram, in an SVG of 560 by 380.
const [LEFT, RIGHT, TOP, BOTTOM] = [76, 540, 10, 336];
const BINS = 40;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// Round ends and ticks that hold all the values, and the pixel of each value.
function scale(values, from, to) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (low === high) [low, high] = [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= (high - low) / 6);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  const pixel = (value) => from + ((value / step - first) / (last - first)) * (to - from);
  return { ticks, pixel };
}

function frame(x, y, xName, yName) {
  const label = (tick) => Number(tick.toPrecision(12));
  const middle = { "text-anchor": "middle" };
  return [
    ...x.ticks.flatMap((tick) => [
      shape("line", { x1: x.pixel(tick), x2: x.pixel(tick), y1: TOP, y2: BOTTOM }),
      shape("text", { x: x.pixel(tick), y: BOTTOM + 16, ...middle }, label(tick)),
    ]),
    ...y.ticks.flatMap((tick) => [
      shape("line", { x1: LEFT, x2: RIGHT, y1: y.pixel(tick), y2: y.pixel(tick) }),
      shape("text", { x: LEFT - 6, y: y.pixel(tick) + 4, "text-anchor": "end" }, label(tick)),
    ]),
    shape("text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 38, ...middle }, xName),
    shape("text", { transform: `translate(12 ${(TOP + BOTTOM) / 2}) rotate(-90)`, ...middle }, yName),
  ];
}

export function scatter(svg, across, up) {
  const [x, y] = [scale(across.values, LEFT, RIGHT), scale(up.values, BOTTOM, TOP)];
  const dots = across.values.map((value, index) =>
    shape("circle", { cx: x.pixel(value), cy: y.pixel(up.values[index]), r: 2.2 }),
  );
  svg.replaceChildren(...frame(x, y, across.name, up.name), ...dots);
}

export function histogram(svg, { name, values }) {
  const x = scale(values, LEFT, RIGHT);
  const width = (RIGHT - LEFT) / BINS;
  const counts = Array(BINS).fill(0);
  for (const value of values) {
    counts[Math.max(0, Math.min(BINS - 1, Math.floor((x.pixel(value) - LEFT) / width)))]++;
  }
  const y = scale([0, ...counts], BOTTOM, TOP);
  const bars = counts.map((count, bin) => {
    const top = y.pixel(count);
    return shape("rect", { x: LEFT + bin * width, y: top, width: width - 1, height: BOTTOM - top });
  });
  svg.replaceChildren(...frame(x, y, name, "count"), ...bars);
}
