// Choose a model and a version; pin, delete or save it, and read its report.
import { call, fetchFile, remove } from "./api.js";
import { byId, element, Latest, offer, reporting, save } from "./dom.js";
import { hideRow, showRow } from "./row.js";
import { setTableModel } from "./table.js";
import { counted, heldBack, percent } from "./words.js";

const [listing, loading] = [new Latest(), new Latest()];
let models = [];
// What the user chose, which the address keeps over a reload.
let chosen = fromAddress();
// The chosen version's description, or null until it has come. Every action is on this one.
let shown = null;
// False while the chosen version is yet to be asked for, or could not be had.
let asked = false;

const pathOf = ({ name, version }) => `models/${name}/versions/${version}`;
const fileName = ({ name, version }, suffix) => `${name}-${version}.${suffix}`;
const chosenModel = () => models.find(({ name }) => name === chosen.name);
const isPinned = (model) => model.pinned && model.default_version === chosen.version;

function fromAddress() {
  const [name, version] = location.hash.slice(1).split("/");
  return { name, version: Number(version) };
}

function choose(name, version) {
  chosen = { name, version };
  shown = null;
  asked = false;
  loading.stop();
  hideRow();
  setTableModel(null);
  byId("version-detail").hidden = true;
}

export async function showModel(name, version) {
  choose(name, version);
  await reporting("model-error", refreshModels)();
}

export async function refreshModels() {
  ({ models } = await call("models", { signal: listing.start() }));
  showChoice();
}

// Falls back on a default where the chosen model or version is gone.
function showChoice() {
  byId("no-models").hidden = models.length > 0;
  byId("explore").hidden = !models.length;
  if (!models.length) return choose();
  const model = chosenModel() ?? models[0];
  const numbers = model.versions.map(({ version }) => version);
  if (model.name !== chosen.name || !numbers.includes(chosen.version)) {
    choose(model.name, model.default_version ?? numbers.at(-1));
  }
  const mark = model.pinned ? "pinned" : "default";
  const label = (number) => (number === model.default_version ? `${number} (${mark})` : `${number}`);
  offer(byId("model"), models.map(({ name }) => [name, name]), chosen.name);
  offer(byId("version"), numbers.map((number) => [label(number), `${number}`]), `${chosen.version}`);
  byId("pin").textContent = isPinned(model) ? "Unpin" : "Pin as default";
  byId("delete").disabled = isPinned(model);
  byId("delete").title = isPinned(model) ? "Unpin it first" : "";
  const { held_back: reason } = model.versions.find(({ version }) => version === chosen.version);
  byId("held-back").textContent = isPinned(model) ? "" : heldBack(reason);
  if (!asked) reporting("model-error", load)();
}

async function load() {
  asked = true;
  history.replaceState(null, "", `#${chosen.name}/${chosen.version}`);
  try {
    shown = await call(pathOf(chosen), { signal: loading.start() });
  } catch (error) {
    if (error.status === 503) asked = false;
    throw error;
  }
  const warnings = shown.report?.warnings ?? [];
  byId("verdict").textContent = verdict(shown.report);
  byId("verdict").className = shown.report?.skill?.learned === false ? "warning" : "verdict";
  byId("warnings").hidden = !warnings.length;
  byId("warning-count").textContent = `${counted(warnings.length, "warning")} from training`;
  byId("warning-list").replaceChildren(...warnings.map((text) => element("li", {}, text)));
  byId("open-report").hidden = !shown.job;
  byId("version-detail").hidden = false;
  setTableModel(shown);
  showRow(shown);
}

// Older models have no verdict. Whether their unpaired rows helped is for the report to judge.
function verdict(report) {
  if (report?.verdict) return report.verdict;
  if (!report?.held_out) return "";
  const covered = percent(report.held_out.coverage90);
  return `${counted(report.rows.pairs, "pair")}. Out of fold, 90% intervals cover ${covered}.`;
}

async function pin({ name, version }) {
  if (isPinned(chosenModel())) await remove(`models/${name}/pin`);
  else await call(`models/${name}/pin`, { method: "PUT", json: { version } });
  await refreshModels();
}

async function deleteVersion(version) {
  const isDefault = chosenModel().default_version === version.version;
  const effect = isDefault ? " Programs that use this model now get their answers from it." : "";
  if (!confirm(`Delete version ${version.version} of ${version.name} for good?${effect}`)) return;
  await remove(pathOf(version));
  await refreshModels();
}

async function download(version) {
  save(await fetchFile(`${pathOf(version)}/file`), fileName(version, "fewpair"));
}

async function openReport(version) {
  const page = await fetchFile(`${pathOf(version)}/report`);
  byId("report-title").textContent = `${version.name}, version ${version.version}`;
  byId("report").srcdoc = await page.text();
  byId("save-report").onclick = () => save(page, fileName(version, "report.html"));
  byId("report-dialog").showModal();
}

function switchTo(name, version) {
  choose(name, version);
  showChoice();
}

byId("model").onchange = ({ target }) => switchTo(target.value);
byId("version").onchange = ({ target }) => switchTo(chosen.name, Number(target.value));
window.onhashchange = () => showModel(fromAddress().name, fromAddress().version);
byId("close-report").onclick = () => byId("report-dialog").close();
const actions = { pin, download, delete: deleteVersion, "open-report": openReport };
for (const [id, action] of Object.entries(actions)) {
  byId(id).onclick = reporting("model-error", () => action(shown));
}
