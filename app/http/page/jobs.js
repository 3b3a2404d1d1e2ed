// Every job that waits or runs, whoever started it, and how each ended.
import { call } from "./api.js";
import { byId, element, reporting } from "./dom.js";
import { showModel } from "./models.js";
import { explain, heldBack } from "./words.js";

// By id: the job as last seen, and its elements.
const rows = new Map();
// This tab's latest job, whose model is shown when it succeeds. It outlives a reload.
const own = () => sessionStorage.getItem("job");
const unfinished = () => [...rows.keys()].filter((id) => !rows.get(id).job.finished_at);

export function follow(job) {
  sessionStorage.setItem("job", job.id);
  show(job);
  rows.get(job.id).item.scrollIntoView({ block: "nearest" });
}

export function clearEnded() {
  for (const [id, { job }] of rows) if (job.finished_at) forget(id);
}

function forget(id) {
  rows.get(id)?.item.remove();
  rows.delete(id);
  if (id === own()) sessionStorage.removeItem("job");
  byId("jobs-card").hidden = !rows.size;
}

// Polled, since EventSource can't send a key.
export async function refreshJobs() {
  const left = new Set([...unfinished(), own()].filter(Boolean));
  for (const state of ["running", "queued"]) {
    for (const job of (await call(`jobs?state=${state}`)).jobs.reverse()) {
      left.delete(job.id);
      show(job);
    }
  }
  for (const id of left) {
    try {
      show(await call(`jobs/${id}`));
    } catch (error) {
      if (error.status !== 404) throw error;
      forget(id);
    }
  }
}

function newRow(job) {
  const cancel = async () => show(await call(`jobs/${job.id}/cancel`, { method: "POST" }));
  const parts = {
    state: element("span", { className: "state", role: "status" }),
    button: element("button", { className: "quiet", onclick: reporting("jobs-error", cancel) }),
    bar: element("progress", { max: 1, ariaLabel: `Training ${job.model}` }),
    note: element("p"),
  };
  const item = element("li", {}, element("strong", {}, job.model), ...Object.values(parts));
  byId("jobs").prepend(item);
  byId("jobs-card").hidden = false;
  return { ...parts, item, job };
}

function show(job) {
  // A slow reply must not bring an ended job back.
  if (rows.get(job.id)?.job.finished_at) return;
  if (!rows.has(job.id)) rows.set(job.id, newRow(job));
  const row = Object.assign(rows.get(job.id), { job });
  const running = `${job.stage ?? "starting"}, ${Math.floor(100 * job.progress)}%`;
  row.state.textContent = job.state === "running" ? running : job.state;
  row.bar.value = job.progress;
  row.button.textContent = "Cancel";
  if (job.finished_at) showEnd(row);
}

function showEnd({ job, state, button, bar, note }) {
  bar.hidden = true;
  note.className = job.failure ? "error" : "warning";
  note.textContent = job.failure ? explain(job.failure) : heldBack(job.held_back);
  button.textContent = job.version ? "Show" : "Dismiss";
  button.onclick = () => (job.version ? showModel(job.model, job.version) : forget(job.id));
  if (job.version) state.textContent = `succeeded, as version ${job.version}`;
  if (job.id !== own()) return;
  sessionStorage.removeItem("job");
  if (job.version) showModel(job.model, job.version);
}
