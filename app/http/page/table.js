// Drop a table on a model, and save its answers as a file.
import { discard, fetchFile, upload } from "./api.js";
import { byId, Latest, reporting, save } from "./dom.js";
import { takeFiles } from "./drop.js";
import { listed, stem } from "./words.js";

const SUFFIXES = { predict: "predictions", impute: "filled", suggest: "to-measure" };
const MAX_KEPT = 100;
const answering = new Latest();
let model = null;
let file = null;

export function setTableModel(version) {
  model = version;
  reset();
}

function reset() {
  answering.stop();
  byId("table-status").textContent = byId("table-error").textContent = "";
  byId("table-actions").disabled = false;
}

function take({ files }) {
  if (files.length > 1) throw new Error("Drop one table at a time.");
  [file] = files;
  reset();
  byId("table-form").reset();
  byId("table-name").textContent = file.name;
  byId("table-sheet").parentElement.hidden = true;
  byId("table-form").hidden = false;
  byId("table-form").scrollIntoView({ block: "nearest" });
}

// The table's own columns, by which people know its rows. Of a wide one, those that aren't x or y.
function kept({ columns, named }) {
  if (!named) return [];
  const names = columns.map(({ name }) => name);
  const used = new Set(names.length > MAX_KEPT ? [...model.x_columns, ...model.y_columns] : []);
  return names.filter((name) => !used.has(name)).slice(0, MAX_KEPT);
}

async function answer({ submitter: { value: action } }) {
  const signal = answering.start();
  const saved = `${stem(file.name)}-${SUFFIXES[action]}.csv`;
  let dataset;
  byId("table-status").textContent = "Working…";
  byId("table-actions").disabled = true;
  try {
    dataset = await upload(file, byId("table-sheet").value, signal);
    const keep = action === "predict" ? kept(dataset) : null;
    const missing = listed(byId("table-missing").value);
    const json = { dataset: dataset.id, version: model.version, action, missing, keep };
    if (action === "suggest") json.count = byId("table-count").valueAsNumber;
    save(await fetchFile(`models/${model.name}/table`, { json, signal }), saved);
    reset();
    byId("table-status").textContent = `Saved ${saved}.`;
  } catch (error) {
    if (!signal.aborted) reset();
    if (error.field === "sheet") byId("table-sheet").parentElement.hidden = false;
    throw error;
  } finally {
    if (dataset) discard(dataset);
  }
}

takeFiles(byId("model-card"), reporting("table-error", take));
byId("table-form").onsubmit = reporting("table-error", answer);
