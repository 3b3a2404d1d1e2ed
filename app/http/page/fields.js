// A field for each column of x.
import { byId, element } from "./dom.js";
import { rounded } from "./words.js";

const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?$/i;
let fields = [];

export function showFields(inputs) {
  fields = inputs.map(field);
  byId("inputs").replaceChildren(...fields.map(({ label }) => label));
}

function field(input, index) {
  const { name, type, low, high, categories } = input;
  const fault = element("span", { className: "fault", id: `fault-${index}`, role: "alert" });
  const options = categories?.map((each) => new Option(each, each));
  const control = options
    ? element("select", {}, ...options, new Option("not known", ""))
    : element("input", { placeholder: "not known", autocomplete: "off" });
  control.setAttribute("aria-describedby", fault.id);
  let range = "";
  if (type === "time") {
    range = "date and time";
    control.value = `${new Date().toISOString().slice(0, 10)} 12:00`;
  } else if (type === "number" && low !== null) {
    range = `${rounded(low, high - low)} to ${rounded(high, high - low)}`;
    control.value = rounded((low + high) / 2, high - low);
  }
  const parts = [name, " ", element("small", {}, range), control, fault];
  return { ...input, control, fault, label: element("label", { hidden: type === "ignored" }, ...parts) };
}

// Any other spelling, such as 2,5 or 12%, is read by the service as a table's cell is.
export const typedRow = () =>
  fields.map(({ type, control }) => {
    const text = control.value.trim();
    return type === "number" && PLAIN_NUMBER.test(text) ? Number(text) : text || null;
  });

// Rows from all over the ranges of x.
export function scatteredRows(count) {
  const cell = ({ low, high, categories }, share) => {
    if (categories) return categories[Math.floor(share * categories.length)];
    return low === null ? null : low + share * (high - low);
  };
  // Steps of irrational sizes cover the ranges evenly, and alike on every visit.
  const share = (row, column) => (0.5 + row * Math.log(column + 2)) % 1;
  return Array.from({ length: count }, (_, row) =>
    fields.map((each, column) => cell(each, share(row, column))),
  );
}

// Shows an error at its field, and clears the others. False if it is of no field.
export function blame(error) {
  const problem = error?.message.match(/ (must be .*)/)?.[1];
  const wrong = problem && fields.find(({ name }) => name === error.column);
  for (const each of fields) {
    each.fault.textContent = each === wrong ? `This ${problem}.` : "";
    each.control.ariaInvalid = each === wrong;
  }
  if (wrong) wrong.label.scrollIntoView({ block: "nearest" });
  return Boolean(wrong);
}
