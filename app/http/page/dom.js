// The few ways in which the page touches its elements.

export const byId = (id) => document.getElementById(id);

// Children are added as nodes or text, never as markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const tableRow = (...cells) =>
  element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));

// Leaves a select alone if it has these [label, value] already, since it may be open.
export function offer(select, choices, chosen) {
  const present = [...select.options].map((option) => [option.textContent, option.value]);
  if (JSON.stringify(present) !== JSON.stringify(choices)) {
    select.replaceChildren(...choices.map(([label, value]) => new Option(label, value)));
  }
  if (select.value !== chosen) select.value = chosen;
}

// Runs the action, and shows in the element `id` why it failed.
export const reporting = (id, action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  byId(id).textContent = "";
  try {
    await action(event);
  } catch (error) {
    if (error.name === "AbortError") return;
    byId(id).textContent = error.message;
    if (event) byId(id).scrollIntoView({ block: "nearest" });
  }
};

// Work of which only the latest counts: starting it again aborts the earlier requests.
export class Latest {
  #controller = null;

  start() {
    this.stop();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }

  stop() {
    this.#controller?.abort();
  }
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
