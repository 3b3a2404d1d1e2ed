// The table in which columns are ticked. There may be many thousands, so it lists only the first.
import { byId, element, tableRow } from "./dom.js";
import { counted } from "./words.js";

const MAX_LISTED = 200;
const SIDES = ["x", "y"];
let columns = [];
let lastTicked = null;

function stacked(surveys) {
  const found = new Map();
  for (const { name, type, numbers, texts } of surveys.flatMap((survey) => survey.columns)) {
    const earlier = found.get(name) ?? { type, filled: 0 };
    const kept = type === "empty" || earlier.type === "text" ? earlier.type : type;
    found.set(name, { name, type: kept, filled: earlier.filled + numbers + texts });
  }
  return found;
}

export function showColumns(surveys) {
  columns = [...stacked(surveys).values()].map((column) => ({
    ...column,
    side: SIDES.find((side) => column.name.startsWith(`${side}_`)),
  }));
  byId("find").value = "";
  byId("find").hidden = columns.length <= 8;
  list();
}

// The same tables read another way: the ticks stay.
export function recount(surveys) {
  const found = stacked(surveys);
  for (const column of columns) Object.assign(column, found.get(column.name));
  list();
}

const names = (some) => some.map((column) => column.name);
export const ticked = (side) => names(columns.filter((column) => column.side === side));
export const categories = () =>
  names(columns.filter(({ side, type, isCategory }) => side && type === "number" && isCategory));

function matching() {
  const wanted = byId("find").value.trim().toLowerCase();
  return columns.filter((column) => column.name.toLowerCase().includes(wanted));
}

function list() {
  const shown = matching().slice(0, MAX_LISTED);
  byId("columns").replaceChildren(...shown.map(row));
  byId("column-names").replaceChildren(...names(shown).map((name) => new Option("", name)));
  showTicks();
}

function row(column) {
  const box = (role, properties) =>
    element("input", { type: "checkbox", ariaLabel: `${column.name} as ${role}`, ...properties });
  const sides = SIDES.map((side) =>
    box(side, { name: side, onclick: (event) => tick(column, side, event) }),
  );
  const category = box("a category", {
    checked: column.type === "text" || Boolean(column.isCategory),
    hidden: column.type !== "number",
    onclick: ({ target }) => (column.isCategory = target.checked),
  });
  return tableRow(column.name, column.type, column.filled.toLocaleString(), ...sides, category);
}

function tick(column, side, { target, shiftKey }) {
  const found = matching();
  const ends = [column, shiftKey && found.includes(lastTicked) ? lastTicked : column];
  const [first, last] = ends.map((end) => found.indexOf(end)).sort((a, b) => a - b);
  lastTicked = column;
  assign(found.slice(first, last + 1), side, target.checked);
}

function assign(some, side, checked) {
  for (const column of some) {
    if (checked) column.side = side;
    else if (column.side === side) column.side = undefined;
  }
  showTicks();
}

function showTicks() {
  const found = matching();
  for (const side of SIDES) {
    const boxes = byId("columns").querySelectorAll(`input[name=${side}]`);
    boxes.forEach((box, index) => (box.checked = found[index].side === side));
    const count = found.filter((column) => column.side === side).length;
    byId(`all-${side}`).checked = count > 0 && count === found.length;
  }
  const [x, y] = SIDES.map((side) => ticked(side).length.toLocaleString());
  const advice =
    found.length > MAX_LISTED
      ? `The first ${MAX_LISTED} of ${counted(found.length, "column")} are listed. ` +
        "The boxes at the top tick all that are found."
      : "Shift-click ticks a range.";
  byId("ticked").textContent = `${x} ticked as x, and ${y} as y. ${advice}`;
}

byId("find").oninput = list;
// Enter would start the training.
byId("find").onkeydown = (event) => event.key !== "Enter";
for (const side of SIDES) {
  byId(`all-${side}`).onclick = ({ target }) => assign(matching(), side, target.checked);
}
