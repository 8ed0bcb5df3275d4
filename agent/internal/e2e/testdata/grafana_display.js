// Usage: node grafana_display.js LIBRARY < panels.json
// Puts Prometheus's answers through a version of @grafana/data, and prints the text of each panel's cells.
const library = process.argv[2];

// The library needs a window. This dependency comes before that, or it would want a document too.
require(require.resolve("react-use", {paths: [library]}));
globalThis.window = globalThis;
globalThis.addEventListener = () => {};
globalThis.navigator ??= {languages: ["en"]};
const grafana = require(library);

// Grafana's application fills these two registries. Newer versions load a transformation on demand.
grafana.standardTransformersRegistry.setInit(() => {
  const transformers = new Map(Object.values(grafana.standardTransformers).map((transformer) => [transformer.id, transformer]));
  return [...transformers].map(([id, transformer]) => {
    const {operator, defaultOptions} = transformer;
    return {id, name: id, transformation: Object.assign(async () => transformer, {operator, defaultOptions})};
  });
});
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  ["unit", "mappings", "thresholds", "noValue"].map((id) => ({id, path: id, name: id, process: (value) => value, shouldApply: () => true})));

// frameOf is what the Prometheus data source makes of an instant query in the table format.
function frameOf(series, refId, isOnly) {
  if (series.length === 0) return grafana.createDataFrame({refId, fields: []});
  // The API promises no order, and that of the labels hides no fault of a sort.
  series.sort((a, b) => JSON.stringify(a.Metric).localeCompare(JSON.stringify(b.Metric)));
  const labels = [...new Set(series.flatMap(({Metric}) => Object.keys(Metric).sort()))];
  return grafana.createDataFrame({refId, fields: [
    {name: "Time", type: "time", values: series.map(() => 0)},
    ...labels.map((name) => ({name, type: "string", values: series.map(({Metric}) => Metric[name] ?? "")})),
    {name: isOnly ? "Value" : `Value #${refId}`, type: "number", values: series.map(({Value}) => Number(Value[1].replace("Inf", "Infinity")))},
  ]});
}

async function display({panel, results}) {
  const frames = results.map((series, index) => frameOf(series, panel.targets[index].refId, results.length === 1));
  const data = await new Promise((next, error) => grafana.transformDataFrame(panel.transformations ?? [], frames).subscribe({next, error}));
  const fieldConfig = {overrides: [], ...panel.fieldConfig};
  const shown = grafana.applyFieldOverrides({data, fieldConfig, fieldConfigRegistry, replaceVariables: (text) => text, theme: grafana.createTheme()});
  return shown.flatMap((frame) => {
    const fields = frame.fields.filter((field) => panel.type === "table" || field.type === "number");
    const rows = Array.from({length: frame.length}, (_, row) => fields.map((field) => grafana.formattedValueToString(field.display(field.values[row]))));
    return [fields.map((field) => grafana.getFieldDisplayName(field, frame)), ...rows].map((cells) => cells.join(" | "));
  });
}

const panels = JSON.parse(require("fs").readFileSync(0, "utf8"));
Promise.all(panels.map(async (input) => [input.panel.title, await display(input)]))
  .then((entries) => console.log(JSON.stringify(Object.fromEntries(entries))));
