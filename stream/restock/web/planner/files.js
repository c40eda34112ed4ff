// Shows how each dropped file's columns would be read, and loads the files. The server keeps none of them.
"use strict";

const form = document.querySelector("#files");
const outcome = document.querySelector("#outcome");
const boxes = [...document.querySelectorAll("[data-kind]")].map((node) => ({
  node,
  kind: node.dataset.kind,
  input: node.querySelector("[type=file]"),
  shown: node.querySelector(".columns"),
  chosen: {}, // By field: the header that the planner has picked, or "" for none.
  turn: 0,
}));
const USUAL = ["date", "location", "sku", "quantity", "on_hand", "due", "price", "name", "supplier", "lead_time_days"];

function element(name, properties = {}, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
}

const words = (field) => field.replaceAll("_", " ").replace("sku", "SKU").replace(/^./, (first) => first.toUpperCase());
const warning = (text) => element("p", { className: "notice", role: "alert" }, text);

async function send(path, sending) {
  const files = sending.flatMap(({ kind, input }) => [...input.files].map((file) => ({ kind, file })));
  const choices = [...form.querySelectorAll("[name]")].map((field) => [field.name, field.value.trim() || null]);
  const columns = sending.flatMap(({ kind, chosen }) =>
    Object.entries(chosen).map(([field, header]) => [`${kind}.${field}`, header]),
  );
  const manifest = {
    files: files.map(({ kind, file }) => ({ kind, name: file.name, size: file.size })),
    columns: Object.fromEntries(columns),
    ...Object.fromEntries(choices),
  };
  const body = new Blob([JSON.stringify(manifest), "\n", ...files.map(({ file }) => file)]);
  const answer = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Error("The server did not answer, or a file has changed since you chose it. Choose it again.");
  });
  const said = await answer.json().catch(() => ({ detail: "Something went wrong. It is safe to try again." }));
  if (said.detail?.includes("More choices") || said.problem?.includes("More choices")) form.querySelector("#more").open = true;
  if (!answer.ok) throw new Error(said.detail);
  return said;
}

// Corrections are remembered in this browser, for next week's file with the same headers.
async function inspect(box, isNew) {
  const turn = ++box.turn;
  if (isNew) box.chosen = {};
  box.shown.replaceChildren(box.input.files.length ? "Reading…" : "");
  if (!box.input.files.length) return;
  try {
    const found = await send("/files/columns", [box]);
    if (turn !== box.turn) return;
    box.key = JSON.stringify([box.kind, Object.keys(found.samples)]);
    const remembered = isNew && localStorage.getItem(box.key);
    if (remembered) {
      box.chosen = JSON.parse(remembered);
      return inspect(box, false);
    }
    showColumns(box, found);
  } catch (error) {
    if (turn === box.turn) box.shown.replaceChildren(warning(error.message));
  }
}

function showColumns(box, found) {
  function row(field) {
    const header = found.chosen[field];
    const list = element("select", { id: `${box.kind}-${field}` }, new Option(header === "" ? "From the layout" : "None", ""));
    list.append(...Object.keys(found.samples).map((name) => new Option(name, name, false, name === header)));
    list.addEventListener("change", async () => {
      box.chosen[field] = list.value;
      await inspect(box, false);
      document.getElementById(list.id)?.focus();
    });
    const label = element("label", { htmlFor: list.id }, words(field));
    const cells = element("td", { className: "quiet what" }, (found.samples[header] ?? []).join(", "));
    return element("tr", {}, element("th", {}, label), element("td", {}, list), cells);
  }
  const isMain = (field) =>
    field in found.chosen || field in box.chosen || found.required.includes(field) || USUAL.includes(field);
  const others = element("table", {}, ...found.fields.filter((field) => !isMain(field)).map(row));
  const unused = Object.keys(found.samples).filter((header) => !Object.values(found.chosen).includes(header));
  box.shown.replaceChildren(
    found.problem ? warning(found.problem) : "",
    element("table", {}, ...found.fields.filter(isMain).map(row)),
    ...found.notes.map((note) => element("p", { className: "quiet" }, note)),
    unused.length ? element("p", { className: "quiet what" }, `Not used: ${unused.slice(0, 20).join(", ")}`) : "",
    others.rows.length ? element("details", {}, element("summary", {}, "Other fields"), others) : "",
  );
}

async function load(event) {
  event.preventDefault();
  const button = form.querySelector("button.primary");
  const sending = boxes.filter((box) => box.input.files.length);
  button.disabled = true;
  outcome.replaceChildren(element("p", {}, "Loading, and learning from the sales. A long history takes a minute or two."));
  try {
    const { summary, to_check } = await send("/files/load", sending);
    for (const { key, chosen } of sending) if (key && Object.keys(chosen).length) localStorage.setItem(key, JSON.stringify(chosen));
    if (!to_check.length) return location.assign("/");
    const onward = element("a", { href: "/" }, "See the order list");
    const lines = summary.map((line) => element("p", { className: "quiet what" }, line));
    outcome.replaceChildren(element("p", {}, element("b", {}, "Loaded. "), onward), ...to_check.map(warning), ...lines);
    onward.focus();
  } catch (error) {
    outcome.replaceChildren(warning(error.message));
  } finally {
    button.disabled = false;
  }
}

// A file that is dropped beside the boxes would otherwise take the place of the page.
for (const name of ["dragover", "drop"]) document.addEventListener(name, (event) => event.preventDefault());
for (const box of boxes) {
  box.input.addEventListener("change", () => inspect(box, true));
  box.node.addEventListener("drop", ({ dataTransfer: { files } }) => {
    if (files.length > 1 && !box.input.multiple) return box.shown.replaceChildren(warning("Drop one file here."));
    box.input.files = files;
    inspect(box, true);
  });
}
form?.querySelector("#more").addEventListener("change", () => boxes.forEach((box) => inspect(box, false)));
form?.addEventListener("submit", load);
if (form?.timezone?.value === "UTC") form.timezone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;

// An empty shop shows this screen in place of the order list, until a till or a command sends something.
if (location.pathname === "/")
  setInterval(async () => {
    const isIdle = () => boxes.every((box) => !box.input.files.length);
    const answer = isIdle() && (await fetch("/", { headers: { Accept: "text/html" } }).catch(() => null));
    if (answer?.ok && !(await answer.text()).includes("/files.js") && isIdle()) location.reload();
  }, 3000);
