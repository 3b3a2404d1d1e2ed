// Upload tables, and start a job on them.
import { call, discard, upload } from "./api.js";
import { categories, recount, showColumns, ticked } from "./columns.js";
import { byId, Latest, reporting } from "./dom.js";
import { takeFiles } from "./drop.js";
import { clearEnded, follow } from "./jobs.js";
import { counted, listed, stem } from "./words.js";

const [reading, counting] = [new Latest(), new Latest()];
let datasets = [];
let dropped = [];

// The form changes only once every file is read, so a bad drop costs nothing.
async function read(files, sheet) {
  const signal = reading.start();
  const uploaded = [];
  dropped = files;
  byId("sheet-form").hidden = true;
  try {
    for (const file of files) {
      byId("reading").textContent = `Reading ${file.name}…`;
      uploaded.push(await upload(file, sheet, signal));
      if (uploaded.at(-1).image_shape) {
        throw new Error(`${file.name} holds images, and this page trains only on tables.`);
      }
    }
  } catch (error) {
    uploaded.forEach(discard);
    if (error.field === "sheet") byId("sheet-form").hidden = false;
    throw error;
  } finally {
    if (!signal.aborted) byId("reading").textContent = "";
  }
  showForm(uploaded);
}

function showForm(uploaded) {
  datasets = uploaded;
  counting.stop();
  byId("read").textContent = datasets
    .map(({ name, rows, notes }) => [`${name}: ${counted(rows, "row")}`, ...notes].join("; "))
    .join("\n");
  showColumns(datasets);
  const name = stem(datasets[0].name).replace(/[^\w.-]+/g, "_");
  byId("name").value = name.replace(/^[_.-]+/, "").slice(0, 64) || "model";
  byId("missing").value = byId("group").value = "";
  byId("unmatched").textContent = byId("train-error").textContent = "";
  byId("train-form").hidden = false;
}

async function count() {
  const signal = counting.start();
  const missing = listed(byId("missing").value);
  const survey = ({ id }) => call(`datasets/${id}/survey`, { json: { missing }, signal });
  byId("unmatched").textContent = "";
  const surveys = missing.length ? await Promise.all(datasets.map(survey)) : datasets;
  recount(surveys);
  const idle = missing.filter((value) => surveys.every((each) => each.unmatched.includes(value)));
  const quoted = idle.map((value) => `“${value}”`).join(" or ");
  byId("unmatched").textContent = quoted && `No cell holds ${quoted}.`;
}

async function train() {
  clearEnded();
  const [x, y] = [ticked("x"), ticked("y")];
  if (!x.length) throw new Error("Tick at least one column as x: what you will know.");
  if (!y.length) throw new Error("Tick at least one column as y: what you want to predict.");
  const options = {
    preset: byId("preset").value,
    group: byId("group").value.trim() || null,
    missing: listed(byId("missing").value),
    categories: categories(),
  };
  const json = { model: byId("name").value, datasets: datasets.map(({ id }) => id), x, y, options };
  byId("train").disabled = true;
  try {
    follow(await call("jobs", { json }));
  } finally {
    byId("train").disabled = false;
  }
}

takeFiles(byId("train-card"), reporting("read-error", ({ files }) => read(files)));
byId("sheet-form").onsubmit = reporting("read-error", () => read(dropped, byId("sheet").value));
byId("missing").onchange = reporting("train-error", count);
byId("train-form").onsubmit = reporting("train-error", train);
