// One row at a time: to check it, to label it, or to settle a dispute about it.
import {
  $, act, ancestors, announce, asked, busy, grouped, history, holding, make, notify, number, onClick, percent, setup, statuses,
} from "./common.js";

const MAX_KEYED = 10, MAX_LISTED = 20, MAX_MATCHES = 8, MAX_BARS = 40, LONG_TEXT = 30;
const KINDS = {
  "": "Likely to be wrong: % is the chance a tag is true",
  "second opinion": "A second opinion: no hints",
  "dispute": "The reviewers differ. Your verdict settles it",
  "untagged, random": "Drawn at random, for the running score: no hints",
  "untagged, chosen": "It teaches the model most. The tags are its proposal",
};
const saved = history("rows");
// By task, the row that this tab holds.
const held = {};
let task = "check", row = null, listed = [], chosen = new Set(), skipped = [], cursor = 0;

async function move(path, body = {}) {
  const answer = await asked(path, { skipped, task, ...body });
  notify("");
  showRow(answer.row);
  announce(answer.status);
}

const save = () => row && act("Not saved.", async () => {
  const verdict = { row: row.row, is_random: row.is_random, purpose: row.purpose, tags: [...chosen] };
  await move("verdict", verdict);
  saved.push(verdict);
  $("undo").disabled = false;
});
const skip = () => row && act("Not skipped.", () => {
  skipped.push(row.row);
  return move("next");
});
const undo = () => saved.last() && act("Not undone.", async () => {
  const last = saved.last();
  await move("undo", { row: last.row, tags: last.tags });
  saved.pop();
  $("undo").disabled = !saved.last();
  chosen = new Set(last.tags.filter((name) => setup.labels.includes(name)));
  showTags();
});

function fields(pairs, className = () => "") {
  return pairs.map(([name, text]) =>
    holding(make("div", "", className(text)), make("dt", name), Object.assign(make("dd", text), { dir: "auto" })));
}

function showRow(next) {
  row = held[task] = next;
  $("card").hidden = $("save").disabled = $("skip").disabled = !row;
  $("finished").hidden = !!row;
  if (!row) return;
  $("id").textContent = `Row ${row.id}`;
  $("kind").textContent = row.is_random ? "Drawn at random: no hints" : KINDS[row.purpose];
  $("image").hidden = !row.has_image;
  if (row.has_image) $("image").src = `image/${row.row}`;
  $("content").replaceChildren(...fields(row.content, (text) => (text.length > LONG_TEXT ? "long" : "")));
  $("raters").hidden = !row.ratings.length;
  $("raters").replaceChildren(...fields(row.ratings.map(([rater, tags]) => [rater, tags.join(", ") || "no tag"])));
  chosen = new Set(row.tags);
  listed = firstListed();
  closeSearch();
  showTags();
}

// Few labels keep their places and keys from row to row. Of many, the row's own come first.
function firstListed() {
  if (setup.labels.length <= MAX_KEYED) {
    const labels = setup.labels.toSorted();
    // Where the labels are the digits, each has its own key.
    return labels.join("") === "0123456789" ? [...labels.slice(1), "0"] : labels;
  }
  const own = [...row.tags, ...row.ratings.flatMap(([, tags]) => tags), ...row.opinion.map(([name]) => name)];
  return [...own, ...own.flatMap(ancestors), ...(setup.labels.length <= MAX_LISTED ? setup.labels : [])];
}

function showTags() {
  const focused = $("tags").contains(document.activeElement) && document.activeElement.value;
  const groups = grouped([...new Set([...listed, ...chosen])]);
  listed = [...groups.values()].flat();
  $("tags").replaceChildren(...[...groups].map(([top, names]) => {
    const group = holding(make("div", "", "group"), ...names.map(tagButton));
    return Object.assign(group, { role: "group", ariaLabel: top || "Tags" });
  }));
  [...$("tags").querySelectorAll("button")].find((button) => button.value === focused)?.focus();
}

function tagButton(name) {
  const isRemoved = row.tags.includes(name) && !chosen.has(name);
  const button = Object.assign(make("button", "", isRemoved ? "tag removed" : "tag"), { value: name });
  button.setAttribute("aria-pressed", chosen.has(name));
  button.classList.toggle("child", setup.parents.has(name));
  const place = listed.indexOf(name);
  if (place < MAX_KEYED) button.append(make("kbd", (place + 1) % 10));
  button.append(make("span", name));
  const givers = row.ratings.filter(([, tags]) => tags.includes(name));
  if (givers.length) button.append(make("small", `${givers.length} of ${row.ratings.length}`));
  const opinion = row.opinion.find(([label]) => label === name);
  if (opinion) button.append(make("small", percent(opinion[1])));
  button.onclick = (event) => {
    if (event.detail) button.blur();
    toggle(name);
  };
  return button;
}

// A tag comes with its ancestors, and goes with its descendants.
function toggle(name) {
  if (name === undefined || busy()) return;
  if (chosen.has(name)) chosen = new Set([...chosen].filter((one) => one !== name && !ancestors(one).includes(name)));
  else chosen = new Set([...chosen, name, ...ancestors(name).filter((one) => setup.labels.includes(one))]);
  showTags();
}

function matches() {
  const query = $("search").value.trim().toLowerCase();
  const rank = (name) => (name.toLowerCase() === query ? 0 : name.toLowerCase().startsWith(query) ? 1 : 2);
  const found = query ? setup.labels.filter((name) => name.toLowerCase().includes(query)) : [];
  return found.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_MATCHES);
}

function showMatches() {
  const buttons = matches().map((name, k) =>
    Object.assign(make("button", name, k === cursor ? "current" : ""), { onclick: () => pick(name) }));
  const isUnknown = !buttons.length && $("search").value;
  $("matches").replaceChildren(...(isUnknown ? [make("small", "No such tag. Add it under Tags.")] : buttons));
}

function pick(name) {
  if (name === undefined) return;
  toggle(name);
  closeSearch();
}

function closeSearch() {
  $("search").value = "";
  $("search").blur();
  showMatches();
}

function showEstimates(status) {
  const remaining = (status.remaining ?? []).sort((a, b) => b[1] - a[1]);
  const total = remaining.reduce((sum, [, count]) => sum + count, 0);
  // Until the first sample is done, figures could sway the reviewer, and would be rough.
  const isEarly = status.n_random < status.first_sample || !status.remaining;
  $("side-title").textContent = "Wrong tags left after cleaning";
  $("total").textContent = isEarly ? "Not known yet" : `About ${number(total)}`;
  $("shares").textContent = isEarly
    ? `A random sample comes first: ${status.n_random} of ${status.first_sample} rows done.`
    : `Before cleaning:\n${status.shares}\n\nThe download:\n${status.cleaning}`;
  $("remaining").replaceChildren(...(isEarly ? [] : remaining.slice(0, MAX_BARS)).map(([name, count]) => {
    const bar = Object.assign(make("progress"), { max: remaining[0][1] || 1, value: count, ariaLabel: name });
    return holding(make("li"), make("span", name), bar, make("b", number(count)));
  }));
}

function showScore(status) {
  $("side-title").textContent = "How well it tags the random rows";
  $("total").textContent = status.f1 === null ? "Not known yet" : `F1 ${status.f1.toFixed(2)}`;
  $("shares").textContent = `${number(status.n_labelled)} of ${number(status.n_untagged)} untagged rows are labelled. `
    + "The download fills in the rest with predictions, and marks them.";
  $("remaining").replaceChildren();
}

statuses.addEventListener("status", ({ detail: status }) => {
  (task === "label" ? showScore : showEstimates)(status);
  $("problems").textContent = status.problems.length ? `Not applied:\n${status.problems.slice(0, 5).join("\n")}` : "";
});
$("search").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (event.isComposing) return;
  if (event.key === "Enter") pick(matches()[cursor]);
  else if (event.key === "Escape") closeSearch();
  else if (step && matches().length) cursor = (cursor + step + matches().length) % matches().length;
  else return;
  event.preventDefault();
  showMatches();
};
$("search").oninput = () => {
  cursor = 0;
  showMatches();
};
onClick({ save, skip, undo });

const digits = Object.fromEntries([..."1234567890"].map((digit, place) => [digit, () => row && toggle(listed[place])]));

export const rowView = (name) => ({
  panel: "row-view",
  keys: { ...digits, enter: save, s: skip, u: undo, "/": () => $("search").focus() },
  async open() {
    task = name;
    // A row that shows a tag by a name that is gone is handed back.
    const isStale = held[task]?.tags.some((tag) => !setup.labels.includes(tag));
    if (!held[task] || isStale) {
      await move("next");
    } else {
      showRow(held[task]);
      announce(await asked("status"));
    }
    $("undo").disabled = !saved.last();
  },
});
