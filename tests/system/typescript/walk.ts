// Upload, train, poll and sample through a generated client. Arguments: URL, key and table.
import { readFileSync } from "node:fs";
import { createJob, getJob, sample, uploadDataset } from "./client/index.js";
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
console.log(JSON.stringify({ samples: drawn.samples, row: error?.row }));
