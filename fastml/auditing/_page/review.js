// The frame of the page: its views, its keys, its status and the download.
import { $, act, announce, asked, fetched, make, notify, number, onClick, readSetup, setup, statuses } from "./common.js";
import { listView } from "./list.js";
import { namesView } from "./names.js";
import { overviewView } from "./overview.js";
import { rowView } from "./row.js";

const POLL_MS = 1500;
const views = {
  check: rowView("check"), label: rowView("label"), settle: rowView("settle"),
  list: listView, names: namesView, overview: overviewView,
};
const tabs = Object.fromEntries([...$("views").children].map((tab) => [tab.dataset.view, tab]));
let current = "check", vocabulary = null;

async function open(name) {
  await readSetup();
  await views[name].open();
  current = name;
  for (const view of Object.values(views)) $(view.panel).hidden = view.panel !== views[name].panel;
  for (const [own, tab] of Object.entries(tabs)) tab.ariaCurrent = own === name ? "page" : null;
}

const goTo = (name) => tabs[name].hidden || act("Not opened.", () => {
  notify("");
  return open(name);
});

const download = () => act("No download.", async () => {
  const response = await fetched("cleaned");
  const header = response.headers.get("Content-Disposition");
  const encoded = /filename\*=UTF-8''([^;]+)/.exec(header);
  const name = encoded ? decodeURIComponent(encoded[1]) : /filename="?([^";]+)/.exec(header)[1];
  Object.assign(make("a"), { href: URL.createObjectURL(await response.blob()), download: name }).click();
  const status = await asked("status");
  const filled = status.n_labelled ? "\nRows whose tags are predictions say so under tags_are_predicted." : "";
  notify(`Downloaded ${name}.${status.n_untagged < status.n_rows ? `\n${status.cleaning}` : ""}${filled}`);
});

statuses.addEventListener("status", ({ detail: status }) => {
  $("count").textContent = `${number(status.n_checked)} of ${number(status.n_rows)} rows checked`;
  $("n-disputes").textContent = number(status.n_disputes);
  tabs.check.hidden = status.n_untagged === status.n_rows;
  tabs.label.hidden = !status.n_untagged;
  tabs.settle.hidden = !status.n_disputes && current !== "settle";
  if (vocabulary !== null && vocabulary !== status.vocabulary) readSetup().catch(() => {});
  vocabulary = status.vocabulary;
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented) return;
  if (event.target.matches("select, input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "Enter" && event.target.matches("button:focus-visible, summary")) return;
  const key = event.key.toLowerCase();
  const wanted = Object.keys(tabs).find((name) => tabs[name].dataset.key === key);
  const action = views[current].keys[key] ?? (wanted && (() => goTo(wanted)));
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) action();
});
for (const [name, tab] of Object.entries(tabs)) {
  tab.onclick = () => {
    tab.blur();
    goTo(name);
  };
}
onClick({ download });

act("The review could not start.", async () => {
  await readSetup();
  announce(await asked("status"));
  await open(tabs.check.hidden ? "label" : "check");
  document.title = $("title").textContent = setup.title;
  $("me").textContent = setup.reviewer;
  setInterval(() => asked("status").then(announce, () => {}), POLL_MS);
});
