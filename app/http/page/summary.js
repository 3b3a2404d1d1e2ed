// The answer for one x in numbers: medians and intervals, and each category's probabilities.
import { byId, element, tableRow } from "./dom.js";
import { percent, rounded } from "./words.js";

export function showSummary({ y_columns, y_categories, quantiles, probabilities }) {
  const rows = y_columns.flatMap((name, column) => {
    if (Object.hasOwn(y_categories, name)) return [];
    const own = quantiles[0].map((level) => level[column]);
    const [low, median, high] = own.map((value) => rounded(value, own[2] - own[0]));
    return [tableRow(name, `${median}`, `${low} to ${high}`)];
  });
  byId("numbers").replaceChildren(...rows);
  byId("numbers").parentElement.hidden = !rows.length;
  const tables = Object.entries(y_categories).map(([name, labels]) =>
    chances(name, labels, probabilities[name][0]),
  );
  byId("chances").replaceChildren(...tables);
}

function chances(name, labels, shares) {
  const heads = [name, "Probability", ""].map((text) => element("th", {}, text));
  const rows = labels.map((label, index) => {
    const bar = element("progress", { value: shares[index], ariaHidden: true });
    return tableRow(label, percent(shares[index]), bar);
  });
  const head = element("thead", {}, element("tr", {}, ...heads));
  return element("table", { className: "figures" }, head, element("tbody", {}, ...rows));
}
