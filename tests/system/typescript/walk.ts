// Upload, train, poll and ask through a generated client. Arguments: URL, key and table.
import { readFileSync } from "node:fs";
import { answerTable, cdf, createJob, evaluate, getJob, sample, uploadDataset } from "./client/index.js";
import { client } from "./client/client.gen.js";

const [baseUrl, auth, table] = process.argv.slice(2);
client.setConfig({ baseUrl, auth });
const throwOnError = true;

const file = new File([readFileSync(table, "utf8")], "line.csv");
const { data: dataset } = await uploadDataset({ body: { file }, throwOnError });
let { data: job } = await createJob({
  body: {
    model: "from_typescript",
    datasets: [dataset.id],
    x: ["x_*"],
    y: ["y_*"],
    options: { preset: "quick", steps: 30 },
  },
  throwOnError,
});
while (!job.finished_at) {
  await new Promise((resolve) => setTimeout(resolve, 300));
  job = (await getJob({ path: { id: job.id }, throwOnError })).data;
}
const path = { name: job.model };
const { data: drawn } = await sample({ path, body: { x: [[1]], n: 200, seed: 0 }, throwOnError });
const { error } = await sample({ path, body: { x: [[1, 2]] } });
const records = [{ x_a: 1, id: "a" }];
const { data: chances } = await cdf({ path, body: { records, y: [[3]] }, throwOnError });
const { data: csv } = await answerTable({ path, body: { dataset: dataset.id }, throwOnError });
const { data: scored } = await evaluate({ path, body: { dataset: dataset.id }, throwOnError });
console.log(
  JSON.stringify({
    samples: drawn.samples,
    row: error?.row,
    below: chances.cdf[0][0],
    lines: csv.trimEnd().split("\n").length,
    pairs: scored.pairs,
  }),
);
