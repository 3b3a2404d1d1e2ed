import { byId, call, reporting } from "./api.js";
import { showModels } from "./sample.js";
import { resumeJob } from "./train.js";

async function start() {
  try {
    await call("jobs?limit=1");
  } catch (error) {
    if (error.status === 401 || error.status === 403) {
      byId("key-form").hidden = false;
      if (sessionStorage.getItem("key")) byId("key-error").textContent = error.message;
      return;
    }
  }
  byId("key-form").hidden = true;
  byId("main").hidden = false;
  reporting("sample-error", () => showModels())();
  reporting("train-error", resumeJob)();
}

byId("key-form").onsubmit = reporting("key-error", () => {
  const key = byId("key").value.trim();
  if (!/^[!-~]+$/.test(key)) throw new Error("A key has only ASCII letters, digits and signs.");
  sessionStorage.setItem("key", key);
  return start();
});
start();
