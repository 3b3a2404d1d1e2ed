// Keeps the page in step with the service, which other tabs and programs change too.
import { byId } from "./dom.js";
import { refreshJobs } from "./jobs.js";
import { refreshModels } from "./models.js";
import "./train.js";

const POLL_MS = 1000;

async function refresh() {
  try {
    await refreshModels();
    await refreshJobs();
    byId("outage").textContent = "";
  } catch (error) {
    if (error.name !== "AbortError") byId("outage").textContent = error.message;
  }
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

poll();
