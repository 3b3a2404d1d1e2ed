// Upload tables, pick the columns, and watch the job.
import { byId, call, element, reporting } from "./api.js";
import { showModels } from "./sample.js";

let datasets = [];
let lastTicked = null;
const boxes = (side) => [...document.querySelectorAll(`#columns input[name=${side}]`)];

async function upload(files) {
  if (!files.length) return;
  byId("train-form").hidden = true;
  datasets = [];
  try {
    for (const file of files) {
      byId("read").textContent = `Reading ${file.name}…`;
      const body = new FormData();
      body.append("file", file);
      datasets.push(await call("datasets", { body }));
    }
  } finally {
    byId("read").textContent = "";
    byId("file").value = "";
  }
  if (datasets.some((dataset) => dataset.image_shape)) {
    throw new Error("These are images: train on them with the API or the command.");
  }
  byId("read").textContent = datasets
    .map(({ name, rows, notes }) => [`${name}: ${rows.toLocaleString()} rows`, ...notes].join("; "))
    .join("\n");
  showColumns();
  const stem = files[0].name.replace(/\.[^.]*$/, "").replace(/[^\w.-]+/g, "_");
  byId("name").value = stem.replace(/^[_.-]+/, "").slice(0, 64) || "model";
  byId("train-form").hidden = false;
}

function showColumns() {
  const columns = new Map();
  for (const { name, type, numbers, texts } of datasets.flatMap((dataset) => dataset.columns)) {
    const earlier = columns.get(name) ?? { type, filled: 0 };
    const kept = type === "empty" || earlier.type === "text" ? earlier.type : type;
    columns.set(name, { type: kept, filled: earlier.filled + numbers + texts });
  }
  const box = (name, side) =>
    element("input", {
      type: "checkbox",
      name: side,
      value: name,
      checked: name.startsWith(`${side}_`),
      ariaLabel: `${name} as ${side}`,
      onclick: tick,
    });
  const rows = [...columns].map(([name, { type, filled }]) => {
    const cells = [name, type, filled.toLocaleString(), box(name, "x"), box(name, "y")];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
  byId("columns").replaceChildren(...rows);
  const groups = [...columns.keys()].map((name) => new Option(name, name));
  byId("group").replaceChildren(new Option("nothing", ""), ...groups);
}

function tick({ target, shiftKey }) {
  const own = boxes(target.name);
  const other = boxes(target.name === "x" ? "y" : "x");
  const ends = [target, shiftKey && own.includes(lastTicked) ? lastTicked : target];
  const [first, last] = ends.map((box) => own.indexOf(box)).sort((a, b) => a - b);
  for (let index = first; index <= last; index++) {
    own[index].checked = target.checked;
    if (target.checked) other[index].checked = false;
  }
  lastTicked = target;
}

async function train() {
  const chosen = (side) => boxes(side).flatMap((box) => (box.checked ? [box.value] : []));
  const missing = byId("missing").value.trim();
  const options = {
    preset: byId("preset").value,
    group: byId("group").value || null,
    missing: missing ? [missing] : [],
  };
  const ids = datasets.map((dataset) => dataset.id);
  const json = { model: byId("name").value, datasets: ids, x: chosen("x"), y: chosen("y"), options };
  byId("train").disabled = true;
  try {
    sessionStorage.setItem("job", (await call("jobs", { json })).id);
    await resumeJob();
  } finally {
    byId("train").disabled = false;
  }
}

// Polls, since EventSource can't send a key. The job's id outlives a reload of the page.
export async function resumeJob() {
  const id = sessionStorage.getItem("job");
  if (!id) return;
  byId("job").hidden = byId("cancel").hidden = false;
  byId("cancel").onclick = reporting("train-error", () =>
    call(`jobs/${id}/cancel`, { method: "POST" }),
  );
  let job;
  try {
    while (!job?.finished_at && sessionStorage.getItem("job") === id) {
      job = await call(`jobs/${id}`).catch((error) => {
        if (error.status < 500) throw error;
      });
      byId("stage").textContent = job?.state === "running" ? job.stage : (job?.state ?? "waiting");
      if (job) byId("progress").value = job.progress;
      if (!job?.finished_at) await new Promise((resolve) => setTimeout(resolve, 500));
    }
  } finally {
    if (sessionStorage.getItem("job") === id) {
      sessionStorage.removeItem("job");
      byId("cancel").hidden = true;
    }
  }
  if (job?.failure) throw new Error(job.failure.error);
  if (job?.version) await showModels(job.model, job.version);
}

byId("file").onchange = reporting("train-error", ({ target }) => upload([...target.files]));
byId("train-form").onsubmit = reporting("train-error", train);
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = reporting("train-error", (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  return upload([...event.dataTransfer.files]);
});
