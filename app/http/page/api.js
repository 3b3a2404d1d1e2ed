// The public API, and the few ways in which the page touches its elements.

export const byId = (id) => document.getElementById(id);

// Children are added as nodes or text, never as markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Runs the action, and shows in the element `id` why it failed.
export const reporting = (id, action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  byId(id).textContent = "";
  try {
    await action(event);
  } catch (error) {
    byId(id).textContent = error.message;
  }
};

export async function request(path, { json, method, body } = {}) {
  const key = sessionStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (json) headers["Content-Type"] = "application/json";
  const options = { headers, body: json ? JSON.stringify(json) : body };
  const response = await fetch(`v1/${path}`, {
    ...options,
    method: method ?? (options.body ? "POST" : "GET"),
  }).catch(() => {
    throw Object.assign(new Error("The service does not answer."), { status: 503 });
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const call = async (path, options) => (await request(path, options)).json();
