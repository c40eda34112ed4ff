// Keeps the page up to date, and sends its forms, without disturbing what the planner is typing or pointing at.
"use strict";

const REFRESH_MS = 2000;
const STILL_MS = 1500; // Rows must not move under a hand that is about to click.
const SAID_MS = 15000;
const main = document.querySelector("main");
let activeAt = 0, refreshes = 0, offline = false, saidTimer, searchTimer;

function element(name, properties = {}, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
}

// What the server answered, with a way to see the result and to take it back.

const saying = element("span", { role: "status" });
const said = element("div", { id: "said" }, saying);
document.body.append(said);

function say({ detail = "", state = "refused", undo, link }, lasting = false) {
  saying.textContent = detail;
  said.className = detail && `shown ${state}`;
  while (saying.nextSibling) saying.nextSibling.remove();
  if (link && link !== location.pathname + location.search && link.startsWith("/order"))
    said.append(element("a", { href: link }, "Open the order"));
  if (undo) {
    const id = element("input", { type: "hidden", name: "undo", value: undo });
    said.append(element("form", { action: "/actions/undo" }, id, element("button", {}, "Undo")));
  }
  clearTimeout(saidTimer);
  if (detail && !lasting) saidTimer = setTimeout(() => say({}), SAID_MS);
}

// Going back has the focus, so that a second Enter confirms nothing.
function ask(questions, onward = "Go ahead") {
  const answers = element("form", { method: "dialog", className: "buttons" });
  answers.append(element("button", { autofocus: true }, "Go back"), element("button", { value: "yes", className: "primary" }, onward));
  const dialog = element("dialog", { ariaLabel: "Check this" }, ...questions.map((each) => element("p", {}, each)), answers);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((answer) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      answer(dialog.returnValue === "yes");
    }),
  );
}

// Keeping up to date.

const idOf = (node) => node.getAttribute?.("id") ?? null;

// Makes `old` like `fresh`, in place. A field that has been typed in keeps its value, whatever its attribute says.
// A form that is `data-still` stays as it was opened: the server checks that against what has happened since.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.matches("[data-still]") || old.isEqualNode(fresh)) return;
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
  if (!html) say({ detail: "The server is not answering, so this page is not up to date." }, true);
  else if (offline) say({});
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
  const seconds = !main.querySelector("#pending") && main.querySelector("[data-refresh]")?.dataset.refresh;
  const began = Date.now();
  if (!document.hidden && !isBusy()) await refresh(true);
  setTimeout(keepFresh, Math.max(seconds ? 1000 * seconds : REFRESH_MS, 10 * (Date.now() - began)));
}

// The order list's totals.

const isChanged = (field) => field.value !== field.defaultValue;
const money = (value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

function amount(text) {
  const digits = text.replace(/\s/g, "");
  return Number(/,\d+$/.test(digits) ? digits.replaceAll(".", "").replace(",", ".") : digits.replaceAll(",", "")) || 0;
}

// `data-costs` has the unit cost from each quantity on, in rising order.
function valueOf(line, text = line.quantity.value) {
  const quantity = amount(text);
  return quantity * (JSON.parse(line.dataset.costs).findLast(([from]) => quantity >= from)?.[1] ?? 0);
}

const sum = (lines, value = (line) => valueOf(line)) => [...lines].reduce((total, line) => total + value(line), 0);

// Typed quantities are kept by their need, so they outlast new advice, a change of filter or a look at an item.
function addUp() {
  const lines = main.querySelectorAll("form.offer");
  for (const line of lines) {
    const typed = sessionStorage.getItem(idOf(line));
    if (typed !== null && line.quantity.value !== typed) line.quantity.value = typed;
    line.quantity.classList.toggle("changed", isChanged(line.quantity));
    if (line.dataset.costs !== "[]") line.querySelector("[data-line-cost]").textContent = money(valueOf(line));
  }
  for (const total of main.querySelectorAll("[data-total]")) {
    const value = sum(total.closest("section").querySelectorAll("form.offer"));
    total.textContent = value ? ` · ${money(value)}` : "";
  }
  for (const minimum of main.querySelectorAll("[data-minimum]")) {
    const own = [...minimum.closest("section").querySelectorAll("form.offer")];
    const value = Number(minimum.dataset.besides) + sum(own.filter((line) => line.dataset.location === minimum.dataset.location));
    const lacking = minimum.dataset.minimum - value, isShort = lacking > 0.005;
    minimum.lastElementChild.textContent = `${money(value)}${isShort ? `, ${money(lacking)} short` : ""}`;
    minimum.lastElementChild.classList.toggle("urgent", isShort);
  }
  const whole = main.querySelector("[data-advised]");
  const advised = sum(lines, (line) => valueOf(line, line.quantity.defaultValue));
  if (whole) whole.textContent = money(Number(whole.dataset.advised) - advised + sum(lines));
}

// Sending.

// A form keeps its attempt until the server has answered, so that trying again after a failure cannot count twice.
const attempts = new WeakMap();

async function post(action, body) {
  try {
    const answer = await fetch(action, { method: "POST", body });
    if (answer.status === 401) location.reload();
    const { detail, ...rest } = await answer.json();
    const isKnown = answer.status < 500;
    return { detail: typeof detail === "string" ? detail : "Reload the page, and try again.", ...rest, isKnown };
  } catch {
    return { detail: "The server did not answer. It is safe to try again." };
  }
}

async function send(action, forms, submitter, question = forms[0].dataset.ask) {
  if (forms.some((form) => form.hasAttribute("aria-busy"))) return;
  if (!attempts.has(forms[0])) attempts.set(forms[0], crypto.getRandomValues(new Uint32Array(3)).join("-"));
  const body = new URLSearchParams(forms.flatMap((form) => [...new FormData(form, submitter)]));
  body.set("attempt", attempts.get(forms[0]));
  for (const form of forms) form.setAttribute("aria-busy", "true");

  let answer = (!question || (await ask([question]))) && (await post(action, body));
  while (answer.state === "asking") {
    body.set("sure", answer.sure);
    answer = (await ask(answer.questions)) && (await post(action, body));
  }
  const saved = ["done", "partly", "pending"].includes(answer.state);
  if (saved && forms[0].dataset.then) {
    sessionStorage.setItem("said", JSON.stringify(answer));
    return location.replace(forms[0].dataset.then);
  }
  if (answer) say(answer);
  if (answer.isKnown) attempts.delete(forms[0]);
  if (saved) {
    for (const form of forms) sessionStorage.removeItem(idOf(form));
    await refresh();
  }
  for (const form of forms) {
    if (saved) form.reset();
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
  if (action === "/sign-out" || form.closest("dialog")) return;
  event.preventDefault();
  action ? send(action, [form], submitter) : filter(form);
});

document.addEventListener("input", ({ target }) => {
  const { form } = target;
  if (form?.matches(".offer")) sessionStorage.setItem(idOf(form), target.value);
  if (target.dataset.fills && target.value)
    for (const field of form.querySelectorAll(`[name=${target.dataset.fills}]`)) field.value = target.value;
  if (!target.closest(".filters")) return addUp();
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => filter(form), target.matches("input:not([type=checkbox])") ? 200 : 0);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  // The first click may have removed its row, and put another under the pointer.
  if (event.detail > 1 && target.closest("button")) return event.preventDefault();
  if (target === said) {
    say({});
  } else if (target.matches("[data-approve-all]")) {
    const section = target.closest("section"), forms = [...section.querySelectorAll("form.offer:not(.pending)")];
    const lines = forms.filter((form) => amount(form.quantity.value) > 0).length;
    const cost = sum(forms) ? `, for ${money(sum(forms))}` : "";
    const supplier = section.querySelector("h2").textContent.trim();
    if (forms.length) send("/actions/approve", forms, null, `${supplier}: order ${lines} ${lines === 1 ? "line" : "lines"}${cost}?`);
  } else if (target.matches("[data-sends]")) {
    send("/actions/sent", [main.querySelector("[action='/actions/sent']")]);
  } else if (target.matches("[data-export]")) {
    const address = new URL(target.href);
    for (const [need, typed] of Object.entries(sessionStorage)) address.searchParams.set(need, typed);
    event.preventDefault();
    location.assign(address);
  }
});

document.addEventListener("keydown", (event) => {
  activeAt = Date.now();
  if (event.key === "Enter" && event.repeat && !event.target.matches("textarea")) return event.preventDefault();
  const search = main.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
for (const name of ["pointermove", "pointerdown"]) main.addEventListener(name, () => (activeAt = Date.now()));

say(JSON.parse(sessionStorage.getItem("said") ?? "{}"));
sessionStorage.removeItem("said");
addUp();
setTimeout(keepFresh, REFRESH_MS);
