"use strict";
// Users' text only ever goes into textContent.

const MAX_LISTED = 20, MAX_MATCHES = 8, MAX_BARS = 40, LONG_TEXT = 30, POLL_MS = 1500;
const $ = (id) => document.getElementById(id);
const saved = JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]");
let labels = [], row = null, listed = [], chosen = new Set(), skipped = [], cursor = 0, isBusy = false;

function make(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function fetched(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Start `fastml review` again, and open its new address.");
  });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response;
}

// The page moves on only when the server has answered, by which time a verdict is on the disk.
async function act(failure, action) {
  if (isBusy) return;
  isBusy = true;
  try {
    await action();
    $("error").hidden = true;
  } catch (error) {
    Object.assign($("error"), { textContent: `${failure} ${error.message}`, hidden: false });
  } finally {
    isBusy = false;
    sessionStorage.setItem(location.pathname, JSON.stringify(saved));
    $("undo").disabled = !saved.length;
  }
}

async function move(path, body = {}) {
  const answer = await (await fetched(path, { skipped, ...body })).json();
  $("notice").hidden = true;
  showRow(answer.row);
  showStatus(answer.status);
}

const save = () => row && act("Not saved.", async () => {
  const verdict = { row: row.row, is_random: row.is_random, tags: [...chosen] };
  await move("verdict", verdict);
  saved.push(verdict);
});
const skip = () => row && act("Not skipped.", () => {
  skipped.push(row.row);
  return move("next");
});
const undo = () => saved.length && act("Not undone.", async () => {
  const last = saved.at(-1);
  await move("undo", { row: last.row, tags: last.tags });
  saved.pop();
  chosen = new Set(last.tags);
  showTags();
});
const download = () => act("No download.", async () => {
  const response = await fetched("cleaned");
  const name = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition"))[1];
  Object.assign(make("a"), { href: URL.createObjectURL(await response.blob()), download: name }).click();
  const status = await (await fetched("status")).json();
  Object.assign($("notice"), { textContent: `Downloaded ${name}.\n${status.cleaning}`, hidden: false });
});

function showRow(next) {
  row = next;
  $("card").hidden = $("save").disabled = $("skip").disabled = !row;
  $("finished").hidden = !!row;
  if (!row) return;
  $("id").textContent = `Row ${row.id}`;
  $("kind").textContent = row.is_random ? "Drawn at random: no hints" : "Likely to be wrong: % is the chance a tag is true";
  $("image").hidden = !row.has_image;
  if (row.has_image) $("image").src = `image/${row.row}`;
  $("content").replaceChildren(...row.content.map(([name, text]) => {
    const field = make("div", "", text.length > LONG_TEXT ? "long" : "");
    field.append(make("dt", name), Object.assign(make("dd", text), { dir: "auto" }));
    return field;
  }));
  $("raters").hidden = !row.ratings.length;
  $("raters").replaceChildren(...row.ratings.map(([rater, tags]) => {
    const field = make("div");
    field.append(make("dt", rater), make("dd", tags.join(", ") || "no tag"));
    return field;
  }));
  chosen = new Set(row.tags);
  // Few labels keep their places and keys from row to row. Of many, the row's own come first.
  const own = [...row.tags, ...row.ratings.flatMap(([, tags]) => tags), ...row.opinion.map(([name]) => name)];
  listed = labels.length <= 10 ? [...labels] : [...new Set([...own, ...(labels.length <= MAX_LISTED ? labels : [])])];
  closeSearch();
  showTags();
}

function showTags() {
  listed = [...new Set([...listed, ...chosen])];
  const opinion = new Map(row.opinion);
  $("tags").replaceChildren(...listed.map((name, k) => {
    const isRemoved = row.tags.includes(name) && !chosen.has(name);
    const button = make("button", "", isRemoved ? "tag removed" : "tag");
    button.setAttribute("aria-pressed", chosen.has(name));
    if (k < 10) button.append(make("kbd", (k + 1) % 10));
    button.append(make("span", name));
    const givers = row.ratings.filter(([, tags]) => tags.includes(name));
    if (givers.length) button.append(make("small", `${givers.length} of ${row.ratings.length}`));
    if (opinion.has(name)) button.append(make("small", `${Math.round(100 * opinion.get(name))}%`));
    button.onclick = () => toggle(name);
    return button;
  }));
}

function toggle(name) {
  if (name === undefined || isBusy) return;
  if (!chosen.delete(name)) chosen.add(name);
  showTags();
}

function matches() {
  const query = $("search").value.trim().toLowerCase();
  const rank = (name) => (name.toLowerCase() === query ? 0 : name.toLowerCase().startsWith(query) ? 1 : 2);
  const found = query ? labels.filter((name) => name.toLowerCase().includes(query)) : [];
  return found.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_MATCHES);
}

function showMatches() {
  const buttons = matches().map((name, k) =>
    Object.assign(make("button", name, k === cursor ? "current" : ""), { onclick: () => pick(name) }));
  $("matches").replaceChildren(...(buttons.length || !$("search").value ? buttons : [make("small", "No such tag.")]));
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

function showStatus(status) {
  const number = (value) => Math.round(value).toLocaleString("en");
  $("count").textContent = `${number(status.n_checked)} of ${number(status.n_rows)} rows checked`;
  const remaining = (status.remaining ?? []).sort((a, b) => b[1] - a[1]);
  const total = remaining.reduce((sum, [, count]) => sum + count, 0);
  // Until the first sample is done, figures could sway the reviewer, and would be rough.
  const isEarly = status.n_random < status.first_sample || !status.remaining;
  $("total").textContent = isEarly ? "Not known yet" : `About ${number(total)}`;
  $("shares").textContent = isEarly
    ? `A random sample comes first: ${status.n_random} of ${status.first_sample} rows done.`
    : `Before cleaning:\n${status.shares}\n\nThe download:\n${status.cleaning}`;
  $("remaining").replaceChildren(...(isEarly ? [] : remaining.slice(0, MAX_BARS)).map(([name, count]) => {
    const item = make("li");
    const bar = Object.assign(make("progress"), { max: remaining[0][1] || 1, value: count });
    item.append(make("span", name), bar, make("b", number(count)));
    return item;
  }));
  $("problems").textContent = status.problems.length ? `Not applied:\n${status.problems.slice(0, 5).join("\n")}` : "";
}

function onSearchKey(event) {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (event.key === "Enter") pick(matches()[cursor]);
  else if (event.key === "Escape") closeSearch();
  else if (step && matches().length) cursor = (cursor + step + matches().length) % matches().length;
  else return;
  event.preventDefault();
  showMatches();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("search")) return onSearchKey(event);
  if (event.key === "Enter" && event.target.matches("button:focus-visible")) return;
  const action = /^\d$/.test(event.key)
    ? () => row && toggle(listed[(+event.key + 9) % 10])
    : { enter: save, s: skip, u: undo, "/": () => $("search").focus() }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});
$("search").oninput = () => {
  cursor = 0;
  showMatches();
};
for (const [id, action] of Object.entries({ save, skip, undo, download })) {
  $(id).onclick = () => {
    $(id).blur();
    action();
  };
}

act("The review could not start.", async () => {
  const setup = await (await fetched("setup")).json();
  labels = setup.labels.length <= 10 ? setup.labels.sort() : setup.labels;
  // Where the labels are the digits, each has its own key.
  if (labels.join("") === "0123456789") labels.push(labels.shift());
  document.title = $("title").textContent = setup.title;
  await move("next");
  setInterval(() => fetched("status").then((answer) => answer.json()).then(showStatus, () => {}), POLL_MS);
});
