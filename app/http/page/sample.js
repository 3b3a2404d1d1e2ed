// Pick a model, read its report, type an x and see the samples.
import { byId, call, element, reporting, request } from "./api.js";
import { histogram, scatter } from "./plot.js";

const DRAWS = 1500;
let models = [];
let shown = null;
let samples = [];
// Counts what was asked, so that a slow reply never replaces a later one.
let asked = 0;
const versionPath = () => `models/${byId("model").value}/versions/${byId("version").value}`;

export async function showModels(name, version) {
  ({ models } = await call("models"));
  byId("no-models").hidden = models.length > 0;
  byId("explore").hidden = !models.length;
  if (!models.length) return;
  byId("model").replaceChildren(...models.map((model) => new Option(model.name)));
  if (name) byId("model").value = name;
  await showVersions(version);
}

function showVersions(chosen) {
  const model = models.find(({ name }) => name === byId("model").value);
  const label = (version) => (version === model.default_version ? `${version} (default)` : version);
  const options = model.versions.map(({ version }) => new Option(label(version), version));
  byId("version").replaceChildren(...options);
  byId("version").value = chosen ?? model.default_version ?? model.versions.at(-1).version;
  return showVersion();
}

async function showVersion() {
  const path = versionPath();
  const version = await call(path);
  const page = version.job && (await (await request(`${path}/report`)).text());
  if (path !== versionPath()) return;
  shown = version;
  asked++;
  samples = [];
  byId("report-card").hidden = !page;
  byId("report").srcdoc = page || "";
  byId("scores").textContent = describe(shown.report);
  byId("plot").replaceChildren();
  byId("flags").textContent = "";
  byId("x-form").hidden = Boolean(shown.x_shape || shown.y_shape);
  if (byId("x-form").hidden) throw new Error("Sample a model of images with the API or the command.");
  byId("inputs").replaceChildren(...shown.inputs.map(field));
  const columns = () => shown.y_columns.map((name, index) => new Option(name, index));
  byId("across").replaceChildren(...columns());
  byId("up").replaceChildren(new Option("count", ""), ...columns());
  byId("up").value = shown.y_columns.length > 1 ? "1" : "";
  await draw();
}

function describe(report) {
  if (report?.verdict) return report.verdict;
  if (!report?.held_out) return "";
  const { rows, held_out: scores, unpaired_gain: gain } = report;
  const covered = `${Math.round(100 * scores.coverage90)}%`;
  const gained = gain ? ` The unpaired rows gained ${gain.nll.toFixed(2)} nats a pair.` : "";
  return `${rows.pairs} pairs. Out of fold, 90% intervals cover ${covered}.${gained}`;
}

function field({ name, type, low, high, categories }) {
  // To about a hundredth of the range, so that years and timestamps stay apart.
  const extra = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low)) || 0;
  const short = (value) => Number(value.toPrecision(Math.min(3 + Math.ceil(extra), 15)));
  const control =
    type === "category"
      ? element("select", {}, ...[...categories, ""].map((each) => new Option(each, each)))
      : element("input", { type: "number", step: "any" });
  if (type === "number") control.value = short((low + high) / 2);
  const range = type === "number" ? ` (${short(low)} to ${short(high)})` : "";
  return element("label", { hidden: type === "ignored" }, name + range, control);
}

async function draw() {
  const cell = ({ type, value }) => (value === "" ? null : type === "number" ? +value : value);
  const x = [[...byId("inputs").querySelectorAll("input, select")].map(cell)];
  const json = { x, n: DRAWS, version: shown.version };
  const turn = ++asked;
  const reply = await call(`models/${shown.name}/sample`, { json });
  if (turn !== asked) return;
  [samples] = reply.samples;
  byId("flags").textContent = reply.unfamiliar_rows.length
    ? "This x is unlike the training data, so the answer is a guess."
    : "";
  plot();
}

function plot() {
  if (!samples.length) return;
  const axis = ({ value }) => ({
    name: shown.y_columns[value],
    values: samples.map((sample) => sample[value]),
  });
  if (byId("up").value === "") histogram(byId("plot"), axis(byId("across")));
  else scatter(byId("plot"), axis(byId("across")), axis(byId("up")));
}

async function download() {
  const href = URL.createObjectURL(await (await request(`${versionPath()}/file`)).blob());
  element("a", { href, download: `${shown.name}-${shown.version}.fewpair` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const handle = (action) => reporting("sample-error", () => action());
byId("model").onchange = handle(showVersions);
byId("version").onchange = handle(showVersion);
byId("across").onchange = byId("up").onchange = handle(plot);
byId("x-form").onsubmit = byId("inputs").onchange = handle(draw);
byId("download").onclick = handle(download);
