// The public API.
import { anotherKey, currentKey } from "./key.js";
import { explain } from "./words.js";

// An abort is the page's own doing. Any other failure to send or to read is the connection's.
function lost(error) {
  if (error.name === "AbortError") throw error;
  throw Object.assign(new Error("The service does not answer."), { status: 503 });
}

async function send(path, options) {
  const { json, signal } = options;
  const key = currentKey();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (json) headers["Content-Type"] = "application/json";
  const body = json ? JSON.stringify(json) : options.body;
  const method = options.method ?? (body ? "POST" : "GET");
  const response = await fetch(`v1/${path}`, { method, headers, body, signal }).catch(lost);
  const { ok, status } = response;
  if (ok) return response;
  if (status === 401 || (status === 403 && key)) {
    await anotherKey(key, status);
    return send(path, options);
  }
  const fault = await response.json().catch(() => ({}));
  signal?.throwIfAborted();
  const message = fault.error ? explain(fault) : `The service answered with error ${status}.`;
  throw Object.assign(new Error(message), { status, field: fault.field, column: fault.column });
}

const reading = (form) => async (path, options = {}) => {
  const content = await (await send(path, options))[form]().catch(lost);
  options.signal?.throwIfAborted();
  return content;
};

export const call = reading("json");
export const fetchFile = reading("blob");
export const remove = (path) => send(path, { method: "DELETE" });

export async function upload(file, sheet, signal) {
  // Otherwise this would look like a lost connection.
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} is a folder, or has changed since: drop the file again.`);
  });
  const body = new FormData();
  body.append("file", file);
  return call(`datasets${sheet ? `?${new URLSearchParams({ sheet })}` : ""}`, { body, signal });
}

// Nobody waits for this, and a dataset that a job still needs is rightly kept.
export const discard = (dataset) => remove(`datasets/${dataset.id}`).catch(() => {});
