// Numbers, names and the service's errors, as the page shows and reads them.

// What the page calls the API's fields.
const LABELS = {
  model: "Model name",
  missing: "Missing values",
  group: "Keep together by",
  categories: "Category",
  sheet: "Sheet",
};

export function explain({ error, field }) {
  if (field === "time_limit") return "It ran past the service's time limit: set Fit to quick.";
  return error.replace(/^(?:options\.)?(\w+): /, (all, name) =>
    Object.hasOwn(LABELS, name) ? `${LABELS[name]}: ` : all,
  );
}

export const heldBack = (reason) =>
  reason ? `This version did not become the default, because ${reason}. Pin it to make it so.` : "";

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const stem = (fileName) => fileName.replace(/\.[^.]*(\.gz)?$/, "");

// To about a hundredth of the spread, so that years and time stamps stay apart.
export function rounded(value, spread) {
  const power = (number) => Math.floor(Math.log10(Math.abs(number)));
  const digits = spread > 0 ? 1 + power(value) - power(spread / 30) : 6;
  return Number(value.toPrecision(Math.max(2, Math.min(digits, 15))));
}

export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

// A comma between two digits is a decimal mark.
export function listed(text) {
  const parts = text.split(/;|,(?!\d)|(?<!\d),/).map((part) => part.trim());
  return [...new Set(parts.filter(Boolean))];
}
