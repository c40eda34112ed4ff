// Keeps the page up to date, and sends its forms, without disturbing what the planner is typing or pointing at.
"use strict";

const REFRESH_MS = 2000;
const STILL_MS = 1500; // Rows must not move under a hand that is about to click.
const main = document.querySelector("main");
const said = Object.assign(document.createElement("p"), { id: "said" });
said.setAttribute("role", "status");
document.body.append(said);
let activeAt = 0, refreshes = 0, offline = false, saidTimer, searchTimer;

function say(text, failed = false, lasting = false) {
  said.textContent = text;
  said.className = failed ? "failed" : "";
  clearTimeout(saidTimer);
  if (!lasting) saidTimer = setTimeout(() => (said.textContent = ""), failed ? 12000 : 6000);
}

// A form's `id` property is its field named "id", if it has one.
const idOf = (node) => node.getAttribute?.("id") ?? null;

// Makes `old` like `fresh`, in place. A field that has been typed in keeps its value, whatever its attribute says.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // An event's id stays until it is saved, so that trying again after a failure cannot count twice.
  if (old.matches("input[name=id][value]") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "aria-busy") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const children = [...fresh.childNodes].filter((node) => node.nodeName !== "NOSCRIPT");
  const unnamed = [...old.childNodes].filter((node) => idOf(node) === null);
  const named = new Map([...old.childNodes].map((node) => [idOf(node), node]));
  const wanted = children.map((child) => {
    const at = idOf(child) === null ? unnamed.findIndex((node) => node.nodeName === child.nodeName) : -1;
    const twin = idOf(child) === null ? at >= 0 && unnamed.splice(at, 1)[0] : named.get(idOf(child));
    if (twin) morph(twin, child);
    return twin || child;
  });
  const kept = new Set(wanted);
  for (const node of [...old.childNodes]) if (!kept.has(node)) node.remove();
  wanted.forEach((node, at) => old.childNodes[at] === node || old.insertBefore(node, old.childNodes[at] ?? null));
}

async function refresh(mayWait = false) {
  const turn = ++refreshes;
  let html;
  try {
    const answer = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(15000) });
    if (answer.status === 401) return location.reload();
    html = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
  } catch {
    html = null;
  }
  if (!html) say("The server is not answering, so this page is not up to date.", true, true);
  else if (offline) say("");
  offline = !html;
  if (!html || turn !== refreshes || (mayWait && isBusy())) return;

  const focused = document.activeElement;
  morph(main, html);
  addUp();
  // If its row has gone, the focus goes to no other row: a second Enter must not order the next one.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

function isBusy() {
  return Date.now() < activeAt + STILL_MS || main.querySelector("[aria-busy]") || String(getSelection());
}

async function keepFresh() {
  const seconds = main.querySelector("[data-refresh]")?.dataset.refresh;
  const began = Date.now();
  if (!document.hidden && !isBusy()) await refresh(true);
  setTimeout(keepFresh, Math.max(seconds ? 1000 * seconds : REFRESH_MS, 10 * (Date.now() - began)));
}

const isChanged = (field) => field.value !== field.defaultValue;

const money = (value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

// Typed quantities are kept by their order's id, so they outlast a change of filter or a look at an item.
function addUp() {
  for (const total of main.querySelectorAll("[data-total]")) {
    let sum = 0;
    for (const line of total.closest("section").querySelectorAll("form")) {
      const typed = sessionStorage.getItem(line.dataset.order);
      if (typed !== null && !isChanged(line.quantity)) line.quantity.value = typed;
      const cost = line.quantity.value * line.dataset.cost;
      line.quantity.classList.toggle("changed", isChanged(line.quantity));
      if (line.dataset.cost) line.querySelector("[data-line-cost]").textContent = money(cost);
      sum += cost;
    }
    total.textContent = sum ? ` · ${money(sum)}` : "";
  }
}

async function send(action, forms, submitter) {
  if (forms.some((form) => form.hasAttribute("aria-busy"))) return;
  const body = new URLSearchParams(forms.flatMap((form) => [...new FormData(form, submitter)]));
  for (const form of forms) form.setAttribute("aria-busy", "true");
  let saved = false;
  try {
    const answer = await fetch(action, { method: "POST", body });
    say((await answer.json()).detail, !(saved = answer.ok));
  } catch {
    say("The server did not answer. It is safe to try again.", true);
  }
  if (saved) await new Promise((done) => setTimeout(done, 300));
  for (const form of saved ? forms : []) form.querySelector("[name=id]")?.removeAttribute("value");
  await refresh();
  for (const form of forms) {
    if (saved) form.reset();
    if (saved) sessionStorage.removeItem(form.dataset.order);
    form.removeAttribute("aria-busy");
  }
  addUp();
}

function filter(form) {
  const asked = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${asked.size ? "?" : ""}${asked}`);
  refresh();
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (action === "/sign-out") return;
  event.preventDefault();
  action ? send(action, [form], submitter) : filter(form);
});

document.addEventListener("input", ({ target }) => {
  const order = target.form?.dataset.order;
  if (order) isChanged(target) ? sessionStorage.setItem(order, target.value) : sessionStorage.removeItem(order);
  if (!target.closest(".filters")) return addUp();
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => filter(target.form), target.type === "search" ? 200 : 0);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  // The first click may have removed its row, and put another under the pointer.
  if (event.detail > 1 && target.closest("button")) return event.preventDefault();
  if (target.matches("[data-approve-all]")) {
    const section = target.closest("section"), forms = [...section.querySelectorAll("form")];
    const lines = forms.filter((form) => form.quantity.value > 0).length;
    const [supplier, total] = ["h2", "[data-total]"].map((part) => section.querySelector(part).textContent);
    if (forms.every((form) => form.reportValidity()) && confirm(`Order from ${supplier}? Lines: ${lines}${total}`))
      send("/actions/approve", forms);
  } else if (target.matches("[data-export]")) {
    const address = new URL(target.href);
    for (const [order, typed] of Object.entries(sessionStorage)) address.searchParams.set(order, typed);
    for (const line of main.querySelectorAll("form.offer"))
      if (isChanged(line.quantity)) address.searchParams.set(line.dataset.order, line.quantity.value);
    event.preventDefault();
    location.assign(address);
  }
});

document.addEventListener("keydown", (event) => {
  activeAt = Date.now();
  const search = main.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
for (const name of ["pointermove", "pointerdown"]) main.addEventListener(name, () => (activeAt = Date.now()));

addUp();
setTimeout(keepFresh, REFRESH_MS);
