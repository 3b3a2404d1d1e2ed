// Type one x, and see the distribution of y.
import { call } from "./api.js";
import { byId, Latest, offer, reporting } from "./dom.js";
import { blame, scatteredRows, showFields, typedRow } from "./fields.js";
import { histogram, scatter } from "./plot.js";
import { showSummary } from "./summary.js";
import { counted } from "./words.js";

const MAX_FIELDS = 48;
const MAX_Y = 200;
const DRAWS = 1500;
const asking = new Latest();
let model = null;
// For each column of y, the ends of its axis. They hold for every x, and only ever move outwards.
let ends = null;
let answer = null;

export function hideRow() {
  asking.stop();
  model = ends = null;
  clear();
}

function clear() {
  answer = null;
  byId("answer").hidden = true;
  byId("plot").replaceChildren();
}

export function showRow(version) {
  model = version;
  const obstacle = whyNot(model);
  byId("no-fields").textContent = obstacle;
  byId("x-form").hidden = Boolean(obstacle);
  byId("row-error").textContent = "";
  showFields(obstacle ? [] : model.inputs);
  if (obstacle) return;
  const numbers = model.y_columns
    .map((name, index) => [name, `${index}`])
    .filter(([name]) => !Object.hasOwn(model.y_categories, name));
  offer(byId("across"), numbers, numbers[0]?.[1]);
  offer(byId("up"), [["how likely", ""], ...numbers], numbers[1]?.[1] ?? "");
  byId("axes").hidden = numbers.length < 2;
  byId("figure").hidden = !numbers.length;
  reporting("row-error", ask)();
}

function whyNot({ x_shape, y_shape, inputs, y_columns }) {
  if (x_shape || y_shape) return "This model is of images, which can't be typed or plotted here.";
  const used = inputs.filter(({ type }) => type !== "ignored").length;
  if (used <= MAX_FIELDS && y_columns.length <= MAX_Y) return "";
  const sizes = `${counted(used, "x column")} and ${counted(y_columns.length, "y column")}`;
  return `This model has ${sizes}, too many to show here: drop a table above.`;
}

async function ask() {
  const signal = asking.start();
  const { name, version } = model;
  const post = (route, json) => call(`models/${name}/${route}`, { json: { ...json, version }, signal });
  const x = [typedRow()];
  blame(null);
  byId("answer").ariaBusy = true;
  try {
    ends ??= usualEnds((await post("sample", { x: scatteredRows(50), n: 20, seed: 0 })).samples);
    const [summary, drawn] = await Promise.all([
      post("predict", { x, quantiles: [0.05, 0.5, 0.95] }),
      post("sample", { x, n: DRAWS, seed: 0 }),
    ]);
    show(summary, drawn.samples[0]);
  } catch (error) {
    if (signal.aborted) return;
    clear();
    if (!blame(error)) throw error;
  }
}

function usualEnds(samples) {
  const draws = samples.flat();
  const tail = Math.floor(draws.length / 200);
  return draws[0].map((_, column) => {
    const sorted = Float64Array.from(draws, (draw) => draw[column]).sort();
    return [sorted[tail], sorted.at(-1 - tail)];
  });
}

function show(summary, draws) {
  answer = { draws, quantiles: summary.quantiles[0] };
  const flags = [
    summary.unseen_category_rows.length && "No pair had one of these categories.",
    summary.unfamiliar_rows.length && "This x is unlike the training data, so the answer is a guess.",
  ];
  byId("flags").textContent = flags.filter(Boolean).join(" ");
  showSummary(summary);
  if (!byId("figure").hidden) plot();
  byId("answer").hidden = byId("answer").ariaBusy = false;
}

function axis(column) {
  const [low, median, high] = answer.quantiles.map((level) => level[column]);
  const values = answer.draws.map((draw) => draw[column]);
  return { name: model.y_columns[column], ends: ends[column], values, low, median, high };
}

function plot() {
  const [across, up] = [byId("across").value, byId("up").value];
  if (up === "") histogram(byId("plot"), axis(across));
  else scatter(byId("plot"), axis(across), axis(up));
}

byId("across").onchange = byId("up").onchange = plot;
byId("x-form").onsubmit = byId("inputs").onchange = reporting("row-error", ask);
